/* C code that writes to stdout behind Python's back. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

/* Sums 1/k. On a pipe, libc writes the lines in blocks that end mid-line. */
double harmonic(int terms) {
  double sum = 0;
  for (int k = 1; k <= terms; k++) {
    sum += 1.0 / k;
    printf("term %6d  sum %.10f\n", k, sum);
  }
  return sum;
}

static void *heartbeat(void *unused) {
  while (write(STDOUT_FILENO, ".", 1) == 1) {
    usleep(1000);
  }
  return unused;
}

/* Starts a thread that prints a dot every millisecond. */
int start_heartbeat(void) {
  pthread_t thread;
  int error = pthread_create(&thread, NULL, heartbeat, NULL);
  return error ? error : pthread_detach(thread);
}
