# FLUX.1-dev on one large GPU: folded text, cached encodings and batched forward passes.
# Copy this file and edit it. `python -m trainer --help` lists every field with its default.
model: black-forest-labs/FLUX.1-dev
resolution: 512
aspects: [0.75, 1.0, 1.33]
steps: 10000
batch_size: 8
micro_batch: 8
learning_rate: 2.0e-4
