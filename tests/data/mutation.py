"""Damage of the kinds that files suffer."""

INSERTS = [b'"', b"'", b",", b";", b"\n", b"\r", b"\0", b"\xff", b"{", b"%", b" ", b"-", b"9" * 40, b"\xef\xbb\xbf"]


def mutated(content, source):
    """`source` is a seeded random.Random."""
    for _ in range(source.randint(1, 3)):
        at = (
            source.randrange(len(content) + 1)
            if source.random() < 0.7
            else source.randrange(min(len(content), 120) + 1)
        )
        end = at + source.randint(1, 30)
        content = source.choice(
            [
                content[:at],
                content[:at] + content[end:],
                content[:end] + content[at:],
                content[:at] + source.choice(INSERTS) + content[at:],
                content[:at] + source.randbytes(1) + content[at + 1 :],
                content[:at] + source.randbytes(1) + content[at + 1 :],
            ]
        )
    return content
