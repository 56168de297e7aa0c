// The JSON in which the database keeps a run's settings and schedule. The names here are part of the stored format.
#pragma once

#include <nlohmann/json.hpp>

#include "engine/formats/hf_config.h"
#include "engine/store/records.h"

namespace parrotlet {

// NOLINTBEGIN(modernize-avoid-c-arrays, modernize-type-traits, misc-const-correctness): inside the library's macros
NLOHMANN_JSON_SERIALIZE_ENUM(TokenizerKind, {{TokenizerKind::bpe, "bpe"}, {TokenizerKind::characters, "char"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Precision, {{Precision::f32, "f32"}, {Precision::f16, "f16"}, {Precision::bf16, "bf16"}})
NLOHMANN_JSON_SERIALIZE_ENUM(OptimizerKind, {{OptimizerKind::adamw, "adamw"}, {OptimizerKind::muon, "muon"}})
NLOHMANN_JSON_SERIALIZE_ENUM(BuiltIn, {{BuiltIn::none, "none"},
                                       {BuiltIn::stories, "stories"},
                                       {BuiltIn::conversations, "conversations"}})
NLOHMANN_JSON_SERIALIZE_ENUM(RunStatus, {{RunStatus::interrupted, "interrupted"},
                                         {RunStatus::training, "training"},
                                         {RunStatus::paused, "paused"},
                                         {RunStatus::stopped, "stopped"},
                                         {RunStatus::finished, "finished"}})

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Moment, step, seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TextSource, files, sample, encoding, columns)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(RunSource, text, validation_file, config_file, base, parent, forked_at)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Schedule, start, end)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(TextSize, bytes, tokens, given, documents, conversations,
                                                long_conversation, longest_conversation)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Origin, name, converses, is_exact, general_loss)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Trainable, layers, rank)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(RunSettings, model, parameters, origin, trainable, tokenizer, text,
                                                validation, sequence, batch, micro_batch, streams, recomputes, kernels,
                                                optimizer, learning_rate, weight_decay, dropout, label_smoothing,
                                                balance, bpe_dropout, infill, precision, seed, save_every,
                                                sample_prompt)
// NOLINTEND(modernize-avoid-c-arrays, modernize-type-traits, misc-const-correctness)

}  // namespace parrotlet
