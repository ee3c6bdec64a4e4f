# The first stage of Mini's text-to-image base: training from scratch, on a CPU.
model: new
train: base
resolution: 166
aspects: [0.75]
benchmark_sizes: false
text_length: 96
lowercase: true
folding: {total: 16, min_padding: 2}
level_weights: [6, 2.5, 1, 0.5]
word_dropout: 0.1
text_noise: 0.25
balance_targets: true
backdrop_tokens: 0.15
steps: 3000
batch_size: 48
micro_batch: 16
optimizer: muon
learning_rate: 1.0e-3
betas: [0.9, 0.99]
weight_decay: 0.05
decay: late
ema: 0.99
times: logit_normal
time_shift: 1.8
compile: true
save_every: 250
preview_every: 0
sample_shift: 2.0
cfg: 2.0
