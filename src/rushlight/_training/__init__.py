"""What changes a model as it learns: optimisers, their schedules, averaging and loss scaling."""
