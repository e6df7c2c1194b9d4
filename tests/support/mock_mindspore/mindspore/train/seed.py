_seeds = [None]


def set_seed(seed):
    import mindspore.dataset

    mindspore.dataset.config.set_seed(seed)
    _seeds.append(seed)


def get_seed():
    return _seeds[-1]
