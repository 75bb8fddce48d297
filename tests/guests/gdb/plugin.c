/* A library for locals.c. */
__thread int plugged = 200;

void add_to_plugged(int n)
{
    plugged += n;
}
