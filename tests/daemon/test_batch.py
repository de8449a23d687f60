"""Requests that share a task still wait, time out and stop each on its own."""

import asyncio
import contextlib

import uvloop

from webhook.daemon.batch import Batch


def request(batch, events, name, wait=None):
    async def answer():
        if wait:
            await wait()
        events.append(f"decided {name}")
        batch.send(lambda: events.append(f"sent {name}"))

    batch.answer(answer)


def test_all_are_decided_before_any_is_sent():
    async def main():
        batch, events = Batch(), []
        for name in "ab":
            request(batch, events, name)
        await asyncio.sleep(0.01)
        return events

    assert uvloop.run(main()) == ["decided a", "decided b", "sent a", "sent b"]


def test_requests_that_wait_delay_no_other_and_leave_one_worker():
    async def main():
        batch, events, gate = Batch(), [], asyncio.Event()
        for name in "abcde":
            request(batch, events, name, gate.wait if name in "bd" else None)
        await asyncio.sleep(0.01)
        assert [event for event in events if "sent" in event] == ["sent a", "sent c", "sent e"]
        gate.set()
        await asyncio.sleep(0.01)
        assert events[-4:] == ["decided b", "sent b", "decided d", "sent d"]
        assert len(asyncio.all_tasks()) == 2

    uvloop.run(main())


def test_a_request_that_waited_is_sent_in_the_turn_that_decides_it():
    async def main():
        batch, events, gate = Batch(), [], asyncio.Event()
        request(batch, events, "a", gate.wait)
        await asyncio.sleep(0.01)
        gate.set()
        await asyncio.sleep(0)
        return list(events)

    assert uvloop.run(main()) == ["decided a", "sent a"]


def test_a_worker_goes_on_after_a_request_timed_out():
    async def times_out():
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(0):
                await asyncio.Event().wait()

    async def main():
        batch, events = Batch(), []
        for name, wait in (("a", times_out), ("b", None)):
            request(batch, events, name, wait)
            await asyncio.sleep(0.01)
        return events

    assert uvloop.run(main()) == ["decided a", "sent a", "decided b", "sent b"]


def test_a_worker_ends_even_if_its_request_swallows_the_cancellation():
    async def swallows():
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.Event().wait()

    async def main():
        request(Batch(), [], "a", swallows)
        await asyncio.sleep(0.01)
        (worker,) = asyncio.all_tasks() - {asyncio.current_task()}
        worker.cancel()
        await asyncio.sleep(0.01)
        return worker.done()

    assert uvloop.run(main())
