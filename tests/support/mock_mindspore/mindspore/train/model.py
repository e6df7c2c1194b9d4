class Model:
    """It returns the batches of each epoch."""

    def train(self, epoch, data, dataset_sink_mode=False, initial_epoch=0):
        data.__model_hash__ = getattr(data, "__model_hash__", id(self))
        assert not hasattr(data, "_warmup_epoch") and data.get_dataset_size() == data.get_dataset_size() > 0
        if dataset_sink_mode:
            return data.get_init_step(), data.input_indexs
        batches, seen = data.create_tuple_iterator(num_epochs=epoch, do_copy=False), []
        for _ in range(initial_epoch, epoch):
            seen.append([[tensor.asnumpy().tolist() for tensor in batch] for batch in batches])
            data.reset()
        return seen

    def import_late(self):
        from mindspore.dataset.vision import DecodeVideo, Resize

        return Resize, DecodeVideo
