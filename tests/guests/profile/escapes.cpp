// Leaves functions in every way but a return. Each spin() takes 20,000 instructions and a few more.
#include <csetjmp>
#include <csignal>
#include <thread>

#include <sys/wait.h>
#include <unistd.h>

#define APART extern "C" __attribute__((noinline))

static std::jmp_buf back;
static volatile int sink;

APART void spin()
{
    long rounds = 10000;

    __asm__ volatile("1: dec %0; jnz 1b" : "+r"(rounds) : : "cc");
}

APART void jumper()
{
    spin();
    std::longjmp(back, 1);
}

APART void thrower()
{
    spin();
    throw 1;
}

APART void between(void (*leave)())
{
    leave();
    sink = 1;
}

APART void handler(int)
{
    spin();
    sink = 2;
}

APART void in_thread()
{
    spin();
    sink = 3;
}

APART void in_child()
{
    spin();
    _exit(0);
}

// It would be counted in whichever function the stack had failed to leave.
APART void afterwards()
{
    long rounds = 5000000;

    __asm__ volatile("1: dec %0; jnz 1b" : "+r"(rounds) : : "cc");
}

int main()
{
    std::signal(SIGUSR1, handler);
    for (volatile int i = 0; i < 10; i = i + 1) {
        if (!setjmp(back))
            between(jumper);
        try {
            between(thrower);
        } catch (int) {
        }
        std::raise(SIGUSR1);
        std::thread(in_thread).join();
        if (!fork())
            in_child();
        wait(nullptr);
    }
    afterwards();
    return 0;
}
