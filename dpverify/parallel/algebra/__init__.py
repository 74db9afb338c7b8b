"""The numbers in tensors: expressions, their normal forms, and proofs that two are equal. Torch is not needed here."""
