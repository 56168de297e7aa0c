#include <fmt/core.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>
#include <unicode/utf8.h>

#include <regex>

#include "engine/sample/grammar/json_schema.h"
#include "engine/sample/sampler.h"
#include "tests/support/scratch.h"

namespace parrotlet::test {
namespace {

bool matches(const std::string& grammar, const std::string& text) {
    Automaton automaton(parse_gbnf(grammar));
    return automaton.can_end(automaton.after(automaton.start(), text));
}

RC_GTEST_PROP(Grammar, AgreesWithARegularExpression, ()) {
    const std::string grammar = R"(
        # Rules may span lines.
        root ::= (part "c"?){1,3}
               | ("" | "c")* [^a-b]+
        part ::= "a"{2,} | "b" . | )";
    const auto text = *rc::gen::resize(8, rc::gen::container<std::string>(rc::gen::element('a', 'a', 'b', 'c')));
    RC_ASSERT(matches(grammar, text) == std::regex_match(text, std::regex("((a{2,}|b.|)c?){1,3}|c*[^a-b]+")));
}

RC_GTEST_PROP(Grammar, AClassHasExactlyItsCharacters, (bool negated)) {
    const auto character =
        rc::gen::suchThat(rc::gen::map(rc::gen::pair(rc::gen::element(0x80, 0x800, 0x1000, 0xd7f0, 0x10000, 0x10ff00),
                                                     rc::gen::resize(100, rc::gen::inRange(-100, 100))),
                                       [](std::pair<int, int> parts) { return parts.first + parts.second; }),
                          [](int code) { return !U_IS_SURROGATE(code); });
    const auto [first, last] = std::minmax({*character, *character});
    const int code = *character;
    std::string text(U8_MAX_LENGTH, '\0');
    size_t length = 0;
    U8_APPEND_UNSAFE(text, length, code);
    const std::string grammar = fmt::format("root ::= [{}\\U{:08x}-\\U{:08x}]", negated ? "^" : "", first, last);
    RC_ASSERT(matches(grammar, text.substr(0, length)) == ((code >= first && code <= last) != negated));
}

TEST(Grammar, NestsAndRefusesWhatIsNotUtf8) {
    const std::string brackets = R"x(root ::= "(" root ")" root | "")x";
    EXPECT_TRUE(matches(brackets, std::string(3000, '(') + std::string(3000, ')') + "()"));
    EXPECT_FALSE(matches(brackets, "(()"));
    for (const char* text : {"\xc0\x80", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\x80"})
        EXPECT_FALSE(matches("root ::= .", text));
}

TEST(Grammar, AFaultIsNamedWithItsPlace) {
    for (const auto& [grammar, place, cause] : std::vector<std::array<std::string, 3>>{
             {"root ::= \"é\" (a\na ::= [x]", "line 1, column 14", "never closed"},
             {"root ::= a\r\na ::= b? c\r\nb ::= \"x\"\r\nc ::= (a \"y\")", "line 2, column 1", "a is left-recursive"},
             {"root ::= \"x\" other", "column 14", "no rule called other"},
             {"root ::= [z-a]", "column 11", "backwards"},
             {R"(root ::= "\q")", "column 11", "escape"},
             {"root ::= \"x\"{3,2}", "column 13", "least"},
             {"root ::= \"x\"{99999999999999999999}", "column 14", "at most"},
             {"root ::= " + std::string(5000, '('), "line 1", "nested"},
             {"root = \"x\"", "column 6", "::="},
             {"start ::= \"x\"", "", "root"}}) {
        EXPECT_THAT([&text = grammar] { parse_gbnf(text); }, fails_with(place, cause));
    }
}

TEST(Grammar, HoldsOverTokensThatSplitACharacter) {
    Tokenizer tokenizer;
    tokenizer.add({'a', 0xf0});
    tokenizer.add({0x9c, 'b'});
    tokenizer.add({'a', 'a'});
    std::set<Tokens> spellings;
    for (std::uint64_t seed = 0; seed < 60; ++seed) {
        Sampler sampler({.seed = seed, .grammar = R"(root ::= "a🦜b")"}, tokenizer, {});
        Tokens tokens;
        std::string text;
        while (!sampler.is_complete()) {
            sampler.accept(tokens.emplace_back(sampler.draw(sampler.narrow(std::vector<float>(tokenizer.size())))));
            text += tokenizer.bytes_of(tokens.back());
        }
        EXPECT_EQ(text, "a🦜b");
        spellings.insert(tokens);
    }
    EXPECT_EQ(spellings.size(), 4);
}

TEST(JsonSchema, OptionalAndFurtherPropertiesMayComeOrNot) {
    const std::string grammar =
        gbnf_for_schema(R"({"properties": {"b": {"type": "null"}, "bé": {"const": 1}, "a": {"maxLength": 2.0}},
        "required": ["bé"], "additionalProperties": {"type": "boolean"}})");
    for (const char* valid : {R"({"bé":1})", R"({"b": null, "bé": 1, "a": "\n🦜", "bè": true, "": false, "aa": true})"})
        EXPECT_TRUE(matches(grammar, valid)) << valid;
    for (const char* invalid : {"{}", R"({"bé":1,})", R"({"bé":1,"b":true})", R"({"bé":1,"\u0062":true})",
                                R"({"bé":1,"a":"abc"})", R"({"bé":1,"c":2})", R"({"bé":  1})"})
        EXPECT_FALSE(matches(grammar, invalid)) << invalid;
}

TEST(JsonSchema, WhatCannotBeEnforcedIsRefusedWithItsPlace) {
    for (const auto& [schema, cause] : std::vector<std::array<std::string, 2>>{
             {R"({"properties": {"a/b": {"type": "integer", "minimum": 3}}})", "#/properties/a~1b/minimum"},
             {R"({"anyOf": [{"type": "null"}], "type": "string"})", "beside anyOf"},
             {R"({"$ref": "#/$defs/lost"})", "no place"},
             {R"({"anyOf": [{"$ref": "#"}, {"type": "null"}]})", "leads back"},
             {R"({"type": "text"})", "#/type"},
             {R"({"minItems": -1})", "#/minItems"},
             {R"({"enum": ["a"], "type": "integer"})", "no value"},
             {R"({"required": ["a"], "additionalProperties": false})", "not allowed"},
             {R"({"required": [")" + std::string(1001, 'a') + "\"]}", "over 1000 bytes"},
             {"{\n\"type\": ", "line 2"}}) {
        EXPECT_THAT([&text = schema] { gbnf_for_schema(text); }, fails_with(cause));
    }
}

}  // namespace
}  // namespace parrotlet::test
