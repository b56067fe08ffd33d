from robustdiff.runtime.buffer_pool import BufferPool


def test_memory_is_reused_only_after_its_last_view_is_gone():
    pool = BufferPool(12)
    view = pool.allocate_array().reshape(3, 4).ravel()[:5]
    address = view.ctypes.data
    other = pool.allocate_array()
    assert other.ctypes.data != address
    del view
    assert pool.allocate_array().ctypes.data == address
