"""The whole-tensor prover. It shows that each tensor of each rank is made of pieces of the reference's tensors."""
