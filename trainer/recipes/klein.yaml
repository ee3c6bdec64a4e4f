# A LoRA on FLUX.2 klein base, with the seed as a reference image. It also runs on distilled klein.
model: klein-base
resolution: 512
aspects: [0.75, 1.0, 1.33]
rank: 32
steps: 2000
batch_size: 4
micro_batch: 2
learning_rate: 1.0e-4
time_shift: 2.0
# An encoded instruction takes 8 MB, so the text encoder stays loaded instead.
cache_text: false
save_every: 250
validate_every: 250
preview_every: 500
