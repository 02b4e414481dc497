"""Exercises many parts of CPython for the CPU seconds given as argument."""
import ast
import collections
import dataclasses
import decimal
import difflib
import fractions
import heapq
import inspect
import json
import pickle
import random
import re
import sys
import textwrap
import time
import zlib

rng = random.Random(1)
SOURCE = inspect.getsource(textwrap)
WORDS = re.findall(r"\w+", SOURCE)


@dataclasses.dataclass(order=True)
class Item:
    weight: float
    name: str


def document(depth):
    if depth == 0:
        return rng.choice([rng.random(), rng.choice(WORDS), rng.getrandbits(70), None])
    return {rng.choice(WORDS): [document(depth - 1) for _ in range(2)] for _ in range(2)}


def serialize():
    value = json.loads(json.dumps(document(5)))
    pickle.loads(zlib.decompress(zlib.compress(pickle.dumps(value))))


def compile_source():
    tree = ast.parse(SOURCE)
    compile(tree, "source", "exec")
    ast.unparse(tree)


def text():
    collections.Counter(re.sub(r"[aeiou]+", lambda m: m[0].upper(), SOURCE).split()).most_common(20)
    difflib.SequenceMatcher(None, WORDS[:600], WORDS[200:800]).ratio()
    textwrap.fill(" ".join(WORDS), 60)


def numbers():
    sum(fractions.Fraction(1, n) for n in range(1, 400))
    sum(decimal.Decimal(n).sqrt() for n in range(300))
    str(pow(3, 8000))


def objects():
    items = [Item(rng.random(), f"{word:>12}") for word in WORDS]
    heapq.nsmallest(50, items)
    sorted(items, key=lambda item: item.name.strip().lower())


def queens(size, placed=()):
    if len(placed) == size:
        yield placed
    for column in range(size):
        if all(abs(column - c) not in (0, len(placed) - row) for row, c in enumerate(placed)):
            yield from queens(size, placed + (column,))


while time.process_time() < float(sys.argv[1]):
    for task in serialize, compile_source, text, numbers, objects, lambda: list(queens(6)):
        task()
