/* For any system. Prints what a model from one string to one string makes of each argument. */

#include <stdio.h>
#include <string.h>

#include "model.h"

int main(int count, char** words) {
  model_session* session = NULL;
  if (model_create(NULL, &session) != MODEL_OK) {
    return 1;
  }
  for (int i = 1; i < count; ++i) {
    model_string text = {words[i], strlen(words[i])};
    model_string answer;
    const model_tensor input = model_input(0, &text);
    model_tensor output = model_output(0, &answer);
    puts(model_run(session, &input, &output) == MODEL_OK ? answer.data
                                                         : model_error_message(session));
  }
  model_destroy(session);
  return 0;
}
