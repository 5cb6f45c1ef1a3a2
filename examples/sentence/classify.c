// Says what each of its arguments is about. It links nothing but the compiled model.

#include <stdio.h>
#include <string.h>

#include "topic.h"

int main(int count, char** sentences) {
  topic_session* session = NULL;
  topic_status status = topic_create(NULL, &session);
  if (status != TOPIC_OK) {
    fprintf(stderr, "%s\n", topic_status_message(status));
    return 1;
  }
  for (int i = 1; i < count && status == TOPIC_OK; ++i) {
    const topic_string sentence = {sentences[i], strlen(sentences[i])};
    topic_string name;
    float score;
    const topic_tensor input = topic_input(0, &sentence);
    topic_tensor outputs[] = {topic_output(0, &name), topic_output(1, &score)};
    status = topic_run(session, &input, outputs);
    if (status == TOPIC_OK) {
      printf("%s %.2f\n", name.data, score);
    } else {
      fprintf(stderr, "%s\n", topic_error_message(session));
    }
  }
  topic_destroy(session);
  return status == TOPIC_OK ? 0 : 1;
}
