import random

from tests.fix.examples import files
from tests.support.git import git
from webhook.fix.diff import unified_diff
from webhook.fix.run import EditedFile


def test_git_applies_the_patch_for_any_edits(write):
    generator, edited = random.Random(1), {}
    for number in range(200):
        lines = generator.choices([b"a\n", b"b\n", b"c\r\n", b"d\re\n"], k=generator.randrange(1, 60))
        before = b"".join(lines) + generator.choice([b"", b"end"])
        for _ in range(generator.randrange(1, 5)):
            at = generator.randrange(len(lines) + 1)
            lines[at : at + generator.randrange(3)] = generator.choices([b"a\n", b"x\n"], k=generator.randrange(1, 6))
        if (after := b"".join(lines) + generator.choice([b"", b"end"])) != before:
            edited[write(f"{number}.yaml", before)] = EditedFile("", before, after, [])
    git("init")
    git("apply", write(".git/patch", b"".join(unified_diff(edited))))
    assert files() == {name: file.after for name, file in edited.items()}


def test_a_long_file_of_like_objects_gets_only_its_new_lines(write):
    objects = [b"name: %d\n" % number + b"a\nb\nc\nd\ne\n" * 2 for number in range(3000)]
    before, after = b"".join(objects), b"".join(each + b"new\n" for each in objects)
    lines = b"".join(unified_diff({"a": EditedFile("a", before, after, [])})).splitlines()[2:]
    assert [line for line in lines if line[:1] in b"+-"] == [b"+new"] * 3000
