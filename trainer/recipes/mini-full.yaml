# Train all of Mini's weights, with seeds. Every sample then teaches both the garments and the use
# of the seed, at the cost of a base step. Stop at any checkpoint: the learning rate is constant.
extends: mini-base-3
train: full
level_weights: [3, 2, 1, 0]
prompt_dropout: 0.08
seed_dropout: 0.05
seed_augmentation: 0.1
steps: 10000
batch_size: 96
learning_rate: 1.0e-3
decay: none
ema: 0.995
time_shift: 2.5
validate_every: 200
sample_steps: 6
sample_shift: 4.5
cfg: 1.6
random_seed: 3
