"""Operands: many at the edges of their types, and the rest random."""

HALF, SINGLE, DOUBLE, QUAD = (5, 10), (8, 23), (11, 52), (15, 112)  # bits of exponent and fraction


def pattern(chance, bits):
    """Bits that carry, round or tie in telling ways."""
    kind = chance.randrange(8)
    if kind < 3:
        return chance.getrandbits(bits)
    if kind == 3:
        return chance.getrandbits(bits) >> (cut := chance.randrange(bits)) << cut
    if kind == 4:
        return chance.getrandbits(bits) >> chance.randrange(bits)
    edge = 1 << chance.choice((0, bits - 1, bits, chance.randrange(bits)))
    return (edge * chance.choice((1, 1, -1)) + chance.choice((-1, 0, 0, 1))) % (1 << bits)


def integer(chance, bits):
    """Of `bits` bits, often with an edge of a narrower type, or the size of a shift."""
    kind = chance.randrange(6)
    if kind == 0:
        return chance.randint(-bits - 2, bits + 2) % (1 << bits)
    if kind == 1:
        half = bits // 2
        return chance.choice((0, (1 << half) - 1, pattern(chance, half))) << half | pattern(chance, half)
    return pattern(chance, bits)


def number(chance, shape):
    """Floating-point, often where it, a narrower type or an integer runs out of range."""
    exponent_bits, fraction_bits = shape
    top = (1 << exponent_bits) - 1
    bias = top // 2
    kind = chance.randrange(10)
    fraction = pattern(chance, fraction_bits) if chance.randrange(5) else 0
    if kind < 2:
        exponent = (0, top)[kind]
        fraction *= chance.randrange(2)
    elif kind < 5:
        exponent = bias + chance.randint(-3, 3)
    elif kind == 5:
        exponent = chance.randrange(top)
    else:
        narrower = chance.choice((15, 127, 1023))
        edges = (bias, -bias, bias // 2, -bias // 2, fraction_bits, -fraction_bits, 15, 31, 63,
                 narrower, -narrower, -narrower - chance.randrange(54))
        exponent = min(max(bias + chance.choice(edges) + chance.randint(-1, 1), 1), top - 1)
    return (chance.getrandbits(1) << exponent_bits | exponent) << fraction_bits | fraction


def widened_single(chance):
    """A single in the format of a double, as PowerPC's registers hold it."""
    single = number(chance, SINGLE)
    sign, exponent, fraction = single >> 31, single >> 23 & 0xff, single & 0x7fffff
    if exponent == 0xff:
        exponent = 0x7ff
    elif exponent:
        exponent += 1023 - 127
    elif fraction:
        shift = 24 - fraction.bit_length()
        exponent, fraction = 1023 - 126 - shift, fraction << shift & 0x7fffff
    return (sign << 11 | exponent) << 52 | fraction << 29


def lanes(make, bits):
    """A maker of 64-bit words from a maker of lanes."""
    def words(chance):
        if bits > 64:
            return divmod(make(chance), 1 << 64)
        return [sum(make(chance) << lsb for lsb in range(0, 64, bits))]
    return words


def integers(bits):
    return lanes(lambda chance: integer(chance, bits), bits)


def numbers(shape):
    return lanes(lambda chance: number(chance, shape), sum(shape) + 1)
