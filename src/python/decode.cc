// A graph's parts come as a dict of arrays and numbers, which is also how a decoder is stored.
#include "decode/arpa_reader.h"
#include "decode/graphs.h"
#include "python/arrays.h"
#include "python/bindings.h"
#include "python/fst.h"

namespace chaincore::python {
namespace {

using namespace decode;

struct Parts {
  py::dict dict;

  template <class T = int32_t>
  std::span<const T> array(const std::string& name) const {
    return as_span<T>(py::object(dict[name.c_str()]));
  }
  template <class T>
  T number(const char* name) const {
    return dict[name].cast<T>();
  }
  Sequences sequences(const std::string& name) const {
    return {array(name + "_offsets"), array(name)};
  }

  Language language(std::shared_ptr<NgramModel> model) const {
    const auto words = array("model_words");
    const auto costs = array<float>("word_costs");
    return {std::move(model), {words.begin(), words.end()}, {costs.begin(), costs.end()}};
  }
  Topology::Description topology() const {
    return {array("units"), array("biphones"), number<int32_t>("blank"),
            number<double>("enter_cost"), number<double>("stay_cost")};
  }
};

std::unique_ptr<SearchGraph> make_graph(const std::string& kind, const py::dict& dict,
                                        std::shared_ptr<NgramModel> model) {
  const Parts parts{dict};
  const auto sounds = parts.array("sounds");
  if (kind == "lexicon") {
    return std::make_unique<LexiconGraph>(
        parts.language(model), sounds, parts.topology(),
        LexiconGraph::Description{
            parts.sequences("pronunciations"), parts.array("pronounced"),
            parts.array<float>("pronunciation_costs"), parts.number<int32_t>("pause"),
            parts.number<bool>("pause_parts_words"), parts.number<bool>("pause_at_edges"),
            parts.number<bool>("pause_repeats")});
  }
  if (kind == "spelling") {
    return std::make_unique<SpellingGraph>(
        parts.language(model), sounds, parts.topology(),
        SpellingGraph::Description{parts.sequences("texts"), parts.array("joins"),
                                   parts.sequences("spellings"),
                                   parts.number<double>("character_cost")});
  }
  if (kind != "fst") fail("the kind of graph is unknown");
  const FstView fst{parts.number<int32_t>("start"), parts.array<Arc>("arcs"),
                    parts.array<float>("final_costs"), parts.array("arc_words")};
  return std::make_unique<FstGraph>(
      parts.language(model), sounds,
      FstGraph::Description{fst, parts.array("pdfs"), parts.array("roles")});
}

py::tuple transducer_of(const SearchGraph& graph) {
  return to_arrays(dynamic_cast<const FstGraph&>(graph).transducer());
}

// For each sequence a list of (words, logprob), with each word as a tuple of its fields.
py::list search(const SearchGraph& graph, const py::array& nnet_output,
                const Array<int32_t>& lengths, const SearchOptions& options, const HotWords& hot,
                const Execution& execution) {
  py::list results;
  for (const auto& sentences : without_gil(decode::decode, graph, as_nnet_output(nnet_output),
                                           as_span(lengths), options, hot, execution)) {
    py::list found;
    for (const Sentence& sentence : sentences) {
      py::list words;
      for (const auto& [number, text, start, end, confidence] : sentence.words) {
        words.append(py::make_tuple(number, py::bytes(text), start, end, confidence));
      }
      found.append(py::make_tuple(words, sentence.logprob));
    }
    results.append(found);
  }
  return results;
}

void bind_language_model(py::module_& module) {
  PYBIND11_NUMPY_DTYPE(Ngram, history, word, cost, backoff);
  py::class_<NgramModel, std::shared_ptr<NgramModel>>(module, "NgramModel")
      .def(py::init([](py::handle ngrams) { return NgramModel(as_span<Ngram>(ngrams)); }))
      .def("ngrams", [](const NgramModel& model) { return to_array(model.ngrams()); })
      .def("unigram_costs", [](const NgramModel& model, int32_t num_words) {
        Array<float> costs(num_words);
        for (int32_t word = 0; word < num_words; ++word) {
          costs.mutable_data()[word] = model.next(0, word).cost;
        }
        return costs;
      });
  py::class_<ArpaReader>(module, "ArpaReader")
      .def(py::init<int64_t>())
      .def("read", [](ArpaReader& reader,
                      std::string_view lines) { without_gil([&] { reader.read(lines); }); })
      .def("finish", &ArpaReader::finish)
      .def("lines", &ArpaReader::lines)
      .def("words", &ArpaReader::words)
      .def("stated", &ArpaReader::stated)
      .def("found", &ArpaReader::found);
}

}  // namespace

void bind_decode(py::module_& module) {
  bind_language_model(module);
  py::class_<SearchOptions>(module, "SearchOptions")
      .def(py::init<double, int32_t, float, double, int32_t>());
  py::class_<HotWords>(module, "HotWords").def(py::init([](const py::dict& dict) {
    const Parts parts{dict};
    return HotWords({parts.array<float>("bonuses"), parts.array("graph_words"),
                     parts.sequences("spellings"), parts.array("spelled"),
                     parts.sequences("phrases"), parts.number<float>("most_advance")});
  }));
  py::class_<SearchGraph>(module, "SearchGraph")
      .def(py::init(&make_graph))
      .def("transducer", transducer_of)
      .def("search", search);
}

}  // namespace chaincore::python
