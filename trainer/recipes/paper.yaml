# The paper's settings. Pass the directory that contains FashionVC, ExpReduced and FashionTaobao-TB.
model: black-forest-labs/FLUX.1-dev
rank: 16
benchmark_sizes: true
backdrop: [255, 255, 255]
text_length: 512
fold: false
cache_text: false  # unfolded, each instruction would take 4 MB
level_weights: [1, 1, 1, 1]
prompt_dropout: 0.1
seed_dropout: 0.0
batch_by_size: false
steps: 100000
batch_size: 8
micro_batch: 1
learning_rate: 2.0e-4
betas: [0.9, 0.999]
weight_decay: 0.01
max_grad_norm: 1.0
warmup_steps: 100
decay: cosine
times: uniform
guidance: 3.5
precision: bf16
random_seed: 0
