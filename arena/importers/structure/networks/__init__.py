"""From the weights and models that each library saves to a stack of layers."""
