# The default recipe for a 24 GB GPU: the frozen base is quantized to int8.
quantize: int8
checkpointing: always
micro_batch: 4
