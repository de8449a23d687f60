from webhook.base.memo import BoundedCache, memoize


def test_a_full_cache_starts_again() -> None:
    cache: BoundedCache[int, str] = BoundedCache(2)
    assert [cache.keep(number, str(number)) for number in range(3)] == ["0", "1", "2"]
    assert cache == {2: "2"}


def test_a_long_text_is_computed_each_time() -> None:
    computed: list[str] = []
    remember = memoize(computed.append)
    for text in ("short", "x" * 401) * 2:
        remember(text)
    assert computed == ["short", "x" * 401, "x" * 401]
