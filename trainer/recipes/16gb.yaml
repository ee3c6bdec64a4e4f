# The default recipe for a 16 GB GPU: the frozen base is quantized to NF4. Needs the quantize extra.
quantize: nf4
checkpointing: always
micro_batch: 2
