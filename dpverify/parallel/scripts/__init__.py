"""The front end for `dpverify torchrun`. It makes a declaration of a training script."""
