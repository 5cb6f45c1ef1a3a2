// Prints a line for each draw of a model of six random numbers: two runs, a run after a reset, a
// run of another session, and then a run each in the child and the parent of a fork.

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "model.h"

static void draw(model_session* session) {
  float values[6];
  model_tensor output = model_output(0, values);
  if (model_run(session, NULL, &output) != MODEL_OK) {
    exit(1);
  }
  printf("%.9g,%.9g,%.9g\n", values[0], values[1], values[2]);
  fflush(stdout);
}

int main(int count, char** words) {
  model_options options = MODEL_DEFAULT_OPTIONS;
  if (count > 1) {
    options.seed = strtoull(words[1], NULL, 10);
  }
  model_session* session = NULL;
  model_create(&options, &session);
  draw(session);
  draw(session);
  model_reset(session);
  draw(session);
  model_destroy(session);

  model_create(&options, &session);
  draw(session);
  if (fork() != 0) {
    wait(NULL);
  }
  draw(session);
  model_destroy(session);
  return 0;
}
