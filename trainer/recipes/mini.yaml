# Fine-tune Mini's adapter on your own pairs, on a CPU.
model: mini
resolution: 166  # 144x192
aspects: [0.75]
benchmark_sizes: false
folding: {total: 16, min_padding: 2}
word_dropout: 0.1
text_noise: 0.25
backdrop_tokens: 0.25
steps: 500
batch_size: 16
micro_batch: 16
learning_rate: 3.0e-3
betas: [0.9, 0.99]
warmup_steps: 20
decay: late
times: logit_normal
time_shift: 2.0
precision: mixed
save_every: 100
validate_every: 250
preview_every: 250
