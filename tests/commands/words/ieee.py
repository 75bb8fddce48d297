"""IEEE 754 in exact fractions, for the cases in which qemu is no judge of floating point."""

import collections
import math
from fractions import Fraction

NEAREST, TO_ZERO, UP, DOWN = range(4)
INFINITY = math.inf

# `size` is a Fraction, INFINITY, or None for a NaN, whose fraction is `payload` as a part of 1.
Real = collections.namedtuple("Real", "negative size payload", defaults=(0,))
Rounded = collections.namedtuple("Rounded", "real inexact increased tiny overflowed")


class Invalid(Exception):
    """An operation has no answer."""


def is_nan(x):
    return x.size is None


def signals(x):
    return is_nan(x) and x.payload < Fraction(1, 2)


def power(exponent):
    return Fraction(2) ** exponent


def exponent_of(size):
    guess = size.numerator.bit_length() - size.denominator.bit_length()
    return guess - (size < power(guess))


def bias_of(shape):
    return (1 << shape[0] - 1) - 1


def unpack(word, shape):
    head, fraction = divmod(word, 1 << shape[1])
    negative, exponent = divmod(head, 1 << shape[0])
    part = Fraction(fraction, 1 << shape[1])
    if exponent == (1 << shape[0]) - 1:
        return Real(negative, None if fraction else INFINITY, part)
    return Real(negative, (part + bool(exponent)) * power(max(exponent, 1) - bias_of(shape)))


def pack(x, shape):
    """A NaN comes out quiet."""
    one = 1 << shape[1]
    if is_nan(x) or x.size == INFINITY:
        body = ((1 << shape[0]) - 1) * one + is_nan(x) * (int(x.payload * one) | one // 2)
    else:
        exponent = max(exponent_of(x.size), 1 - bias_of(shape)) if x.size else 1 - bias_of(shape)
        body = (exponent + bias_of(shape) - 1) * one + int(x.size / power(exponent) * one)
    return x.negative << sum(shape) | body


def to_multiple(x, step, mode):
    steps = x.size / step
    away = mode == (DOWN if x.negative else UP)
    return step * (round(steps) if mode == NEAREST else math.ceil(steps) if away else math.floor(steps))


def round_to(x, shape, mode, bounded=True):
    """Tininess is found before rounding."""
    if x.size in (None, 0, INFINITY):
        return Rounded(x, False, False, False, False)
    exponent, bias = exponent_of(x.size), bias_of(shape)
    size = to_multiple(x, power((max(exponent, 1 - bias) if bounded else exponent) - shape[1]), mode)
    overflowed = size >= power(bias + 1)
    if overflowed and bounded:
        stays = mode in (TO_ZERO, UP if x.negative else DOWN)
        size = power(bias + 1) - power(bias - shape[1]) if stays else INFINITY
    return Rounded(Real(x.negative, size), size != x.size, size > x.size, exponent < 1 - bias, overflowed)


def value(x):
    return -x.size if x.negative else x.size


def negated(x):
    return x if is_nan(x) else Real(1 - x.negative, x.size)


def add(a, b, mode):
    if INFINITY in (a.size, b.size):
        if a.size == b.size and a.negative != b.negative:
            raise Invalid
        return a if a.size == INFINITY else b
    total = value(a) + value(b)
    zero_sign = a.negative if a.negative == b.negative else mode == DOWN
    return Real(int(total < 0 if total else zero_sign), abs(total))


def multiply(a, b):
    if INFINITY in (a.size, b.size) and 0 in (a.size, b.size):
        raise Invalid
    return Real(a.negative ^ b.negative, INFINITY if INFINITY in (a.size, b.size) else a.size * b.size)


def divide(a, b):
    return multiply(a, Real(b.negative, 0 if b.size == INFINITY else 1 / b.size if b.size else INFINITY))


def root(a):
    """Not exact, but it rounds as the root does."""
    if a.negative and a.size:
        raise Invalid
    if a.size in (0, INFINITY):
        return a
    scale = power(exponent_of(a.size) // 2 - 200)
    square = a.size / scale ** 2
    whole = math.isqrt(int(square))
    return Real(0, (whole + Fraction(whole * whole != square, 2)) * scale)


def to_integer(x, width, mode):
    """The integer, and its size before rounding, or the bound with x's sign and None."""
    low = -1 << width - 1
    if x.size not in (None, INFINITY):
        integer = int(value(Real(x.negative, to_multiple(x, 1, mode))))
        if low <= integer < -low:
            return integer, x.size
    return (low if x.negative else ~low), None
