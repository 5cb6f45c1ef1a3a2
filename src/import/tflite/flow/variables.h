#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compose/text/tables.h"
#include "graph/builder.h"
#include "import/tflite/file/model.h"

namespace kiln::tflite {

/// The graph's state: the tensors that are marked as variables, and the resource variables.
class Variables {
 public:
  Variables(const Model& model, Builder& builder) : model_(model), builder_(builder) {}

  // Variable tensors, which start at zero.
  Value read(const Tensor& tensor);
  void write(const Tensor& tensor, Value value);

  /// A constant that stands for the resource variable that VAR_HANDLE's options name.
  Value handle(const Options& options);
  /// One that nothing has set reads as zeros of the `declared` type. One that is only ever
  /// initialised reads as a constant.
  Value read(Value handle, const Tensor& declared);
  void assign(Value handle, Value value);
  /// The first tensor of the file that the variable is read into, whose encoding it keeps, or null.
  const Tensor* first_reading(Value handle);

  void set_initial(const std::string& name, Array value);
  /// Makes the resource variables that have state the graph's outputs, and returns their names.
  std::vector<std::string> output_assigned();

  /// The type and the layout of each hash table that has been filled, by its number.
  std::map<int64_t, std::pair<TableType, Array>> tables;

 private:
  struct Resource {
    std::string name;
    std::optional<Array> initial;
    std::optional<int> state;
  };

  /// By the variables' names.
  struct Uses {
    /// Outside initialisers.
    std::set<std::string> assigned;
    std::map<std::string, const Tensor*> first_readings;
  };

  const Uses& uses();
  int state_of(const Tensor& tensor);
  int state_of(Resource& resource, DType dtype, const Shape& shape);
  size_t index_of(const std::string& name);
  Resource& resource_of(Value handle);
  bool is_ever_assigned(const std::string& name);

  const Model& model_;
  Builder& builder_;
  std::map<const Tensor*, int> tensor_states_;
  std::vector<Resource> resources_;
  std::map<std::string, size_t> resource_indices_;
  /// Found on first need.
  std::optional<Uses> uses_;
};

}  // namespace kiln::tflite
