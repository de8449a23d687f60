"""The command runs with the collector off, so a cycle for each object would keep them all in memory."""

import gc

from tests.fix.examples import AS_ROOT, NON_ROOT, WEB, needs_label, policy


def test_garbage_does_not_grow_with_the_input(fix, write):
    # Beside remedies that work: one that would overwrite, one that fails its trial, and a rule with none.
    write("p/a.yaml", policy(needs_label("team").replace("!= `null`", "== 'y'")))
    write("p/b.yaml", policy("{name: never, assert: object.spec.paused}").replace("own", "other"))

    def garbage(count):
        for number in range(count):
            write(f"m/{number}.yaml", f"{WEB}---\n{AS_ROOT}")
        gc.collect()
        gc.set_debug(gc.DEBUG_SAVEALL)
        try:
            done = fix(*NON_ROOT, "-p", "p", "m")  # Its traceback keeps the command's results from being garbage.
            gc.collect()
            assert f"in {count} files; {5 * count} left" in done.stdout
            return len(gc.garbage)
        finally:
            gc.set_debug(0)
            gc.garbage.clear()

    few = garbage(2)
    assert garbage(52) < few + 50
