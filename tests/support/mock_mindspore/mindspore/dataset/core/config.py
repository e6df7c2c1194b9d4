def set_seed(seed):
    pass
