# Mini's adapter. Set --model to the file that the mini-base-3 or mini-full-2 recipe wrote.
# It uses those stages' loss settings; plain MSE would undo their effect.
extends: mini
level_weights: [2, 1, 1, 0]
prompt_dropout: 0.06
seed_augmentation: 0.15
grid_jitter: 0.5
word_dropout: 0.0
text_noise: 0.1
backdrop_tokens: 0.1
perceptual_weight: 3.0
root_loss: true
steps: 450
batch_size: 32
optimizer: muon
learning_rate: 1.5e-3
ema: 0.99
# A garment's colour is determined at the highest noise levels.
times: uniform
time_shift: 5.0
save_every: 100
validate_every: 0
preview_every: 0
sample_steps: 6
sample_shift: 4.5
cfg: 1.6
