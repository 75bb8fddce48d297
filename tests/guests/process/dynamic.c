/*
 * The program of recordings/version-1-glibc.rec. It binds functions lazily while vector registers
 * hold arguments, and takes signals and checkpoints in the middle of libm.
 */
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>

static volatile double noted = 2;

static void note(int number)
{
    noted = sqrt(noted) + log(number);
}

int main(void)
{
    struct timeval period = {.tv_usec = 1000};
    double sum = 0;

    sigaction(SIGALRM, &(struct sigaction){.sa_handler = note}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL);
    for (int i = 1; i <= 150000; i++)
        sum += sin(i) + exp(-1.0 / i) + pow(i, 0.25);
    printf("%.17g %.17g\n", sum, noted);
}
