// A freestanding C++ program with templates, overloads and virtual calls.
#include "start.h"

static volatile unsigned sink;

namespace shapes
{
struct Shape {
    virtual unsigned area() const = 0;
};

template <unsigned Sides> struct Polygon : Shape {
    APART unsigned area() const override
    {
        for (unsigned i = 0; i < Sides; i++)
            sink = sink + i;
        return sink;
    }
};

APART void measure(const Shape &shape)
{
    sink = shape.area();
}

APART void measure(const Shape &shape, int times)
{
    while (times--)
        measure(shape);
    sink = 0;
}
} // namespace shapes

extern "C" void __cxa_pure_virtual()
{
}

extern "C" APART void work()
{
    shapes::measure(shapes::Polygon<3>(), 40);
    shapes::measure(shapes::Polygon<8>(), 25);
    sink = 0;
}
