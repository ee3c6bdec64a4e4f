# Decay the learning rate to zero. Set --model to a checkpoint of the mini-full recipe.
extends: mini-full
steps: 1100
learning_rate: 8.0e-4
warmup_steps: 10
decay: cosine
ema: 0.98
validate_every: 0
random_seed: 4
