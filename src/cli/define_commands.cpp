#include "cli/define_commands.h"

#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "cli/commands.h"
#include "cli/text.h"
#include "front/front.h"
#include "kiln/error.h"

namespace kiln::cli {
namespace {

using Words = std::vector<std::string>;

Words split_words(const std::string& text) {
  Words words = CLI::detail::split_up(text);
  std::erase(words, "");
  return words;
}

/// An option that takes one word each time it is given.
CLI::Option* add_list(CLI::App& command, const std::string& name, Words& words,
                      const std::string& type, const std::string& help) {
  return command.add_option(name, words, help)->type_name(type)->allow_extra_args(false);
}

/// An option whose words go to `take`, which throws Error on a malformed one.
CLI::Option* add_parsed(CLI::App& command, const std::string& name,
                        const std::function<void(const std::string&)>& take,
                        const std::string& type, const std::string& help) {
  const auto take_all = [name, take](const CLI::results_t& words) {
    try {
      std::ranges::for_each(words, take);
    } catch (const Error& error) {
      throw CLI::ValidationError(name, error.what());
    }
    return true;
  };
  return command.add_option(name, take_all, help)->type_name(type)->take_all();
}

CLI::Option* add_count(CLI::App& command, const std::string& name,
                       const std::function<void(int)>& take, const std::string& help) {
  return add_parsed(
      command, name, [take](const std::string& word) { take(parse_count(word)); }, "N", help);
}

/// An option that takes one of a few words.
template <typename Value>
CLI::Option* add_choice(CLI::App& command, const std::string& name, Value& value,
                        const std::map<std::string, Value>& choices, const std::string& help) {
  std::string type;
  for (const auto& choice : choices) {
    type += (type.empty() ? "" : "|") + choice.first;
  }
  const auto take = [&value, choices, type](const std::string& word) {
    if (!choices.contains(word)) {
      throw Error(fmt::format("expected {}, but got '{}'", type, word));
    }
    value = choices.at(word);
  };
  return add_parsed(command, name, take, type, help);
}

void add_threads(CLI::App& command, Options& options, const std::string& note = "") {
  add_count(
      command, "--threads", [&options](int count) { options.threads = count; },
      note + "Default: the physical cores that the process may use");
}

void add_selection(CLI::App& command, Arguments& arguments) {
  Options& options = arguments.options;
  command
      .add_option("MODEL", arguments.model, "A TFLite, TensorFlow, Keras or TensorFlow.js model")
      ->type_name("")
      ->required();
  add_list(command, "--output", options.outputs, "NAME",
           "Compute this tensor, which may be an inner one");
  if (command.get_name() == "compile" || command.get_name() == "convert" ||
      command.get_name() == "quantize") {
    const auto take_signature = [&options](const std::string& key) {
      (options.signature.empty() ? options.signature : options.more_signatures.emplace_back()) =
          key;
    };
    add_parsed(command, "--signature", take_signature, "KEY",
               "Repeat it for several in one library. Default: serving_default, or the only one");
  } else {
    command
        .add_option("--signature", options.signature, "Default: serving_default, or the only one")
        ->type_name("KEY");
  }
  add_list(command, "--tags", options.tags, "A,B", "The SavedModel's tags. Default: serve")
      ->delimiter(',');
  const auto take_shape = [&options](const std::string& word) {
    const auto [name, shape] = split_assignment(word);
    options.shapes[name] = parse_shape(shape);
  };
  add_parsed(command, "--shape", take_shape, "NAME=1,224,224,3",
             "Fix an input's shape; batch or batch:64 keeps a dimension open");
  const auto take_binding = [&arguments](const std::string& word) {
    split_assignment(word);
    arguments.bindings.push_back(word);
  };
  add_parsed(command, "--bind", take_binding, "NAME=VALUE",
             "Make an input constant: true, false, numbers or a .npy file");
  command.add_flag("--exact", options.exact,
                   "Quantised arithmetic bit for bit as TFLite 2.19's reference kernels");
  const auto take_limit = [&options](const std::string& word) {
    const auto [name, text] = split_assignment(word);
    const std::optional<int64_t> value = try_parse<int64_t>(text);
    if (!value) {
      throw Error(fmt::format("expected a whole number, but got '{}'", text));
    }
    set_limit(options.limits, name, *value);
  };
  add_parsed(command, "--limit", take_limit, "NAME=N",
             "Change model_bytes, tensor_bytes, nodes, call_depth or nesting");
  command.add_option("--dump-ir", options.dump_ir, "Write the IR after each stage to this folder")
      ->type_name("DIR");
}

void add_code_generation(CLI::App& command, Arguments& arguments) {
  Options& options = arguments.options;
  command
      .add_option("--target", options.target,
                  "The CPU to compile for, several with commas between, or wasm32. Default: host")
      ->type_name("TARGET");
  add_choice(
      command, "--optimize", options.optimize,
      {{"speed", Optimize::Speed}, {"size", Optimize::Size}},
      "Default: speed, but size for C. size keeps weights as stored and favours a small arena");
  add_choice(command, "--precision", options.precision,
             {{"float32", Precision::Float32}, {"bfloat16", Precision::BFloat16}},
             "Default: float32. bfloat16 rounds the operands of products where that is faster");
  if (command.get_name() != "tune") {
    command.add_option("--tuning", arguments.tuning, "Use the choices that kiln tune wrote")
        ->type_name("FILE");
  }
  add_list(command, "--choice", options.choices, "NAME=VALUE", "")->group("");
}

void add_backend(CLI::App& command, Options& options) {
  add_choice(command, "--backend", options.backend,
             {{"native", Backend::Native}, {"reference", Backend::Reference}, {"c", Backend::C}},
             "Default: native. c builds the generated C with $CC");
  const auto take_runner = [&options](const std::string& words) {
    options.runner = split_words(words);
  };
  add_parsed(command, "--runner", take_runner, "CMD",
             "Run the code under this command, such as qemu-aarch64");
}

void add_pixels(CLI::App& command, PixelOptions& pixels) {
  const auto add_channels = [&](const std::string& name, std::vector<float>& values,
                                const std::string& help) {
    const auto take = [&values](const std::string& word) { values = parse_floats(word); };
    return add_parsed(command, name, take, "X|R,G,B", help);
  };
  CLI::Option* mean = add_channels("--mean", pixels.mean, "Subtract this from pixels of 0 to 255");
  CLI::Option* deviation = add_channels("--std", pixels.deviation, "Then divide them by this");
  command.add_flag("--raw-pixels", pixels.raw, "Give the input an image's values as stored")
      ->excludes(mean)
      ->excludes(deviation);
}

void add_running(CLI::App& command, Arguments& arguments) {
  Options& options = arguments.options;
  add_code_generation(command, arguments);
  if (command.get_name() != "tune") {
    add_backend(command, options);
  }
  add_threads(command, arguments.options);
  const auto take_seed = [&options](const std::string& word) {
    options.seed = try_parse<uint64_t>(word);
    if (!options.seed) {
      throw Error(fmt::format("expected a whole number from 0 to 2^64 - 1, but got '{}'", word));
    }
  };
  add_parsed(command, "--seed", take_seed, "N",
             "Make random ops that have no seed of their own repeat from run to run");
  add_list(command, "--inputs", arguments.archives, "FILE",
           "Arrays by input name, in .npz or .json. Several files run in order, keeping state");
  add_list(command, "--input", arguments.files, "[NAME=]FILE",
           "A .npy file, an image (PNG, JPEG, WebP, BMP), or a sound such as WAV");
  add_pixels(command, arguments.pixels);
}

CLI::App& add_bare_command(CLI::App& app, const std::string& name, const std::string& help,
                           const Words& examples) {
  CLI::App& command = *app.add_subcommand(name, help);
  std::string footer = "Examples:";
  for (const std::string& example : examples) {
    footer += fmt::format("\n  kiln {} {}", name, example);
  }
  return *command.footer(footer);
}

/// A command that takes a model.
CLI::App& add_command(CLI::App& app, Arguments& arguments, const std::string& name,
                      int (*function)(const Arguments&), const std::string& help,
                      const Words& examples) {
  CLI::App& command = add_bare_command(app, name, help, examples);
  command.callback([&arguments, function] { arguments.command = function; });
  add_selection(command, arguments);
  return command;
}

void add_inspect(CLI::App& app, Arguments& arguments) {
  CLI::App& command = add_command(app, arguments, "inspect", &inspect_command,
                                  "Show a model's inputs, outputs, ops and size",
                                  {"model.tflite", "saved_model --nodes --svg graph.svg",
                                   "frozen.pb --shape input=1,224,224,3 --output logits --json"});
  command.add_flag("--nodes", arguments.nodes,
                   "List every tensor with its inferred type and shape");
  command.add_option("--svg", arguments.destination, "Draw the graph, with fused groups boxed")
      ->type_name("FILE");
  command.add_flag("--json", arguments.json, "Print JSON");
}

void add_run(CLI::App& app, Arguments& arguments) {
  CLI::App& command = add_command(
      app, arguments, "run", &run_command, "Compile a model and run it on arrays, images or sound",
      {"model.tflite --inputs inputs.npz --save results.npz",
       "model.tflite --input parrot.jpg --mean 127.5 --std 127.5 --labels labels.txt --top 5",
       "frozen.pb --input x=x.npy --bind is_training=false --output logits"});
  add_running(command, arguments);
  command.add_option("--save", arguments.destination, "Store the last results, in .npz or .json")
      ->type_name("FILE");
  CLI::Option* json = command.add_flag("--json", arguments.json, "Print every value, as JSON");
  command.add_option("--labels", arguments.labels, "Print classes, named by the file's lines")
      ->type_name("FILE")
      ->excludes(json);
  add_count(
      command, "--top", [&arguments](int count) { arguments.top = count; },
      "Print this many classes. Default: 5")
      ->excludes(json);
}

void add_bench(CLI::App& app, Arguments& arguments) {
  CLI::App& command = add_command(
      app, arguments, "bench", &bench_command, "Time a model, on given or seeded inputs",
      {"model.tflite --threads 1", "saved_model --shape x=8,128 --profile"});
  add_running(command, arguments);
  add_count(
      command, "--runs", [&arguments](int count) { arguments.runs = count; },
      "Time this many runs. Default: as many as take a second");
  command.add_flag("--profile", arguments.options.profile,
                   "Time each kernel, and compare it with the machine's peak");
  command.add_flag("--json", arguments.json, "Print JSON");
}

void add_tune(CLI::App& app, Arguments& arguments) {
  CLI::App& command = add_command(
      app, arguments, "tune", &tune_command,
      "Find the fastest choice for each layer on this machine",
      {"model.tflite --threads 1", "saved_model --shape x=8,128 --seconds 300 -o encoder.json"});
  add_running(command, arguments);
  add_count(
      command, "--seconds", [&arguments](int count) { arguments.seconds = count; },
      "About how long to search. Default: 60");
  command.add_option("-o", arguments.destination, "The file to write. Default: tuning.json")
      ->type_name("FILE");
  command.preparse_callback([&arguments](size_t) { arguments.destination = "tuning.json"; });
}

void add_verify(CLI::App& app, Arguments& arguments) {
  CLI::App& command =
      add_command(app, arguments, "verify", &verify_command,
                  "Check compiled code, and name the first node that is wrong",
                  {"model.tflite", "frozen.pb --inputs inputs.npz --expect results.npz"});
  add_running(command, arguments);
  command
      .add_option("--expect", arguments.expect,
                  "The right results, by tensor name. Default: the reference interpreter's")
      ->type_name("FILE");
  const auto take = [&arguments](const std::string& word) {
    arguments.tolerance = parse_number(word);
  };
  add_parsed(command, "--tolerance", take, "X",
             "The error allowed, as a share of an output's peak. Default: 0.0005");
  command.add_flag("--json", arguments.json, "Print JSON");
}

void add_compile(CLI::App& app, Arguments& arguments) {
  CLI::App& command = add_command(
      app, arguments, "compile", &compile_command, "Write a library or C source, and its header",
      {"model.tflite -o libmodel.so", "saved_model --shape x=batch:64,128 -o out/libencoder.a",
       "model.tflite -o model.c --exact --no-heap --max-arena 65536"});
  add_code_generation(command, arguments);
  command
      .add_option("-o", arguments.destination,
                  "libNAME.so, libNAME.a, NAME.dll, NAME.lib, libNAME.dylib or NAME.c, with NAME.h "
                  "beside it, or NAME.wasm")
      ->type_name("FILE")
      ->required();
  command.add_flag("--no-heap", arguments.options.no_heap,
                   "Refuse a model whose memory has no bound");
  const auto take_budget = [&arguments](const std::string& word) {
    arguments.options.max_arena_bytes = try_parse<int64_t>(word);
    if (arguments.options.max_arena_bytes.value_or(-1) < 0) {
      throw Error(fmt::format("expected a number of bytes, but got '{}'", word));
    }
  };
  add_parsed(command, "--max-arena", take_budget, "BYTES", "Meet this budget, or fail");
  command.add_flag("--json", arguments.json, "Print JSON");
}

void add_tflite_output(CLI::App& command, Arguments& arguments) {
  command.get_option("--signature")->description("Repeatable. Default: every one");
  add_list(command, "--input", arguments.options.inputs, "NAME", "Start from this inner tensor");
  command.add_option("-o", arguments.destination, "The file to write")
      ->type_name("FILE.tflite")
      ->required();
}

void add_quantize(CLI::App& app, Arguments& arguments) {
  CLI::App& command = add_command(
      app, arguments, "quantize", &quantize_command, "Write a smaller and faster TFLite file",
      {"model.keras --data photos/ --max-error 1% -o model.tflite",
       "saved_model --data samples.npz --scheme 16x8 --integer-io -o model.tflite",
       "float.tflite --scheme float16 -o half.tflite"});
  add_tflite_output(command, arguments);
  QuantizeOptions& options = arguments.quantizing;
  CLI::Option* samples =
      command
          .add_option(
              "--data", arguments.samples,
              "Samples: a .npz or .npy with a new first axis, or a folder of images or sounds")
          ->type_name("FILE");
  add_pixels(command, arguments.pixels);
  std::map<std::string, std::optional<Scheme>> schemes;
  for (const Scheme scheme : kSchemes) {
    schemes.emplace(name_of(scheme), scheme);
  }
  add_choice(command, "--scheme", options.scheme, schemes,
             "Default: int8, or dynamic without --data");
  const auto take_bound = [&options](const std::string& word) {
    options.max_error = parse_share(word);
  };
  CLI::Option* bound =
      add_parsed(command, "--max-error", take_bound, "X%",
                 "Keep layers wide until each output's RMS error is within this share of its peak")
          ->needs(samples);
  add_choice(command, "--wide", options.widens_to_int16, {{"float", false}, {"int16", true}},
             "What those layers take. Default: float")
      ->needs(bound);
  command.add_flag("--integer-io", options.has_integer_ports,
                   "Make inputs and outputs integers too");
  add_threads(command, arguments.options);
  command.add_option("--report", arguments.page, "Write a page with a chart of the error by layer")
      ->type_name("FILE.html")
      ->needs(samples);
  command.add_flag("--json", arguments.json, "Print JSON");
}

void add_convert(CLI::App& app, Arguments& arguments) {
  CLI::App& command = add_command(
      app, arguments, "convert", &convert_command, "Write a float TFLite file of builtin ops",
      {"saved_model -o model.tflite",
       "frozen.pb --shape input=1,224,224,3 --output logits -o model.tflite"});
  add_tflite_output(command, arguments);
}

void add_serve(CLI::App& app, Arguments& arguments) {
  CLI::App& command = add_command(
      app, arguments, "serve", &serve_command, "Serve models as TensorFlow Serving does",
      {"model.keras", "--model_name=m --model_base_path=models/m --rest_api_port=8501 --port=8500",
       "--model_config_file=models.config --host=0.0.0.0 --enable_batching"});
  command.get_option("MODEL")->required(false)->description(
      "A model of any format, or a folder of numbered versions");
  add_code_generation(command, arguments);
  add_threads(command, arguments.options, "For all runs together. ");
  const auto take_tags = [&arguments](const std::string& word) {
    arguments.options.tags = CLI::detail::split(word, ',');
  };
  add_parsed(command, "--saved_model_tags", take_tags, "A,B", "")->group("");
  for (const serve::Flag& flag : serve::flags_for(arguments.serving)) {
    CLI::Option* option = nullptr;
    if (flag.type.empty()) {
      const auto take = [flag](int64_t count) {
        try {
          flag.take(count > 0 ? "true" : "false");
        } catch (const Error& error) {
          throw CLI::ValidationError(flag.name, error.what());
        }
      };
      option = command.add_flag_function(flag.name, take, flag.help)->take_last();
    } else {
      option = add_parsed(command, flag.name, flag.take, flag.type, flag.help);
    }
    if (flag.help.empty()) {
      option->group("");
    }
  }
}

/// A word by position, which must be one of `words`.
CLI::Option* add_word(CLI::App& command, const std::string& name, Arguments& arguments,
                      const Words& words, const std::string& help) {
  std::map<std::string, std::string> choices;
  for (const std::string& word : words) {
    choices[word] = word;
  }
  return add_choice(command, name, arguments.word, choices, help);
}

void add_cache(CLI::App& app, Arguments& arguments) {
  CLI::App& command = add_bare_command(app, "cache", "Show or clear the cache of compiled code",
                                       {"show --json", "clear"});
  command.callback([&arguments] { arguments.command = &cache_command; });
  add_word(command, "ACTION", arguments, {"show", "clear"}, "Default: show");
  command.add_flag("--json", arguments.json, "Print JSON");
}

void add_completion(CLI::App& app, Arguments& arguments) {
  CLI::App& command = add_bare_command(
      app, "completion", "Print a script that makes a shell complete kiln's words",
      {"bash > ~/.local/share/bash-completion/completions/kiln", "zsh > \"$fpath[1]/_kiln\"",
       "fish > ~/.config/fish/completions/kiln.fish"});
  add_word(command, "SHELL", arguments, {"bash", "zsh", "fish"}, "The shell")->required();
}

}  // namespace

void define_commands(CLI::App& app, Arguments& arguments) {
  for (const auto add : {add_inspect, add_run, add_bench, add_tune, add_verify, add_compile,
                         add_quantize, add_convert, add_serve, add_cache, add_completion}) {
    add(app, arguments);
  }
}

}  // namespace kiln::cli
