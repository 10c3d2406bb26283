"""Reading a policy with the user's own `load` and `encode`, in a child process."""
