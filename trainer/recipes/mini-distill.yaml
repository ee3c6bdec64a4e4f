# Distill the packaged Mini to two model calls.
extends: mini
distill_calls: 2
distill_shift: 2.25  # the second call is at the noise level of Mini's fifth step
rank: 32
optimizer: muon
learning_rate: 1.5e-3
prompt_dropout: 0.0
seed_dropout: 0.0
level_weights: [3, 1.5, 1.5, 0]
word_dropout: 0.05
text_noise: 0.1
backdrop_tokens: 1.0
steps: 750
batch_size: 8
ema: 0.98
validate_every: 0
preview_every: 0
