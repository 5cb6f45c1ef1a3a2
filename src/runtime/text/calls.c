// How generated code calls a routine within a session.

#include "runtime/core/session.h"
#include "runtime/text/text.h"

// Starts a run, which drops the strings of the last one.
int32_t kiln_begin_text(void* owner, int64_t first_slot) {
  struct kiln_job* job = (struct kiln_job*)kiln_reserve(owner, first_slot, sizeof(*job), 0);
  if (job == NULL) {
    return KILN_ENTRY_OUT_OF_MEMORY;
  }
  job->reserve = kiln_reserve;
  job->owner = owner;
  job->first_slot = first_slot;
  job->chunks_used = 0;
  job->open = job->next = job->end = job->message;
  ((struct kiln_session*)owner)->message = job->message;
  return 0;
}

// The operands are a kiln_routine_call, the constant texts, the inputs, the outputs, and any
// table's place in the state.
void* kiln_open_job(void* owner, const void* all_operands, int64_t first_element) {
  const struct kiln_operand* operands = (const struct kiln_operand*)all_operands;
  const struct kiln_routine_call* call = (const struct kiln_routine_call*)operands[0].data.pointer;
  struct kiln_job* job =
      (struct kiln_job*)((struct kiln_session*)owner)->slots[call->first_slot].memory;
  job->constants = (const char*)operands[1].data.pointer;
  job->inputs = operands + 2;
  job->outputs = job->inputs + call->input_count;
  job->input_count = call->input_count;
  job->output_count = call->output_count;
  job->settings = (const int64_t*)(call + 1);
  job->label = (const char*)(job->settings + call->setting_count);
  job->measures = call->measures;
  job->table_slot = call->table_slot;
  job->table_bytes =
      call->table_slot < 0 ? NULL : (int64_t*)job->outputs[call->output_count].data.pointer;
  job->first_element = first_element;
  job->element = job->made = job->status = 0;
  return job;
}
