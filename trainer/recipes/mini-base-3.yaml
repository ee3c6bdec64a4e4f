# The last stage of Mini's base, on every kind of garment. Set --model to an earlier stage's file.
# It adds the perceptual loss, and root_loss to down-weight complex prints.
extends: mini-base-2
level_weights: [6, 3, 1, 0]
word_dropout: 0.03
text_noise: 0.1
balance_targets: false  # the table repeats the rows of rare kinds, colours and prints
mirror_targets: false
backdrop_tokens: 0.1
perceptual_weight: 3.0
root_loss: true
steps: 1200
batch_size: 48
micro_batch: 16
save_every: 100
validate_every: 400
random_seed: 2
