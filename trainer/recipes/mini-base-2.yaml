# The second stage of Mini's base. Set --model to the file that the mini-base recipe wrote.
# It mirrors the targets and jitters the patch grid, which delays overfitting.
extends: mini-base
model: mini
mirror_targets: true
grid_jitter: 0.5
word_dropout: 0.15
precision: mixed
steps: 4200
batch_size: 64
micro_batch: 18
weight_decay: 0.1
warmup_steps: 30
times: uniform
time_shift: 2.0
save_every: 200
validate_every: 600
random_seed: 1
