#include "engine/sample/grammar/json_schema.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <set>

#include "engine/error.h"
#include "engine/formats/reading.h"
#include "engine/sample/grammar/grammar.h"
#include "engine/text/utf8.h"

namespace parrotlet {
namespace {

using Json = nlohmann::ordered_json;
using Pointer = Json::json_pointer;

constexpr std::string_view basics = R"(
space ::= " "? | "\n" [ \t]{0,20}
comma ::= "," space
plain ::= [^"\\\x00-\x1f]
character ::= plain | "\\" (["\\/bfnrt] | "u" ([0-9a-cA-CeEfF] hex | [dD] [0-7]) hex hex)
hex ::= [0-9a-fA-F]
null ::= "null"
boolean ::= "true" | "false"
integer ::= "-"? ("0" | [1-9] [0-9]{0,15})
number ::= integer ("." [0-9]{1,16})? ([eE] [-+]? [0-9]{1,2})?
string ::= "\"" character* "\""
array ::= "[" space (value (comma value)* space)? "]"
member ::= string ":" space value
object ::= "{" space (member (comma member)* space)? "}"
value ::= object | array | string | number | boolean | null
)";

const std::set<std::string>& annotations() {
    static const std::set<std::string> names{"$schema",     "$id",        "$comment",    "$defs",
                                             "definitions", "title",      "description", "default",
                                             "examples",    "deprecated", "readOnly",    "writeOnly"};
    return names;
}

/// Each type, with the keywords that bear on it.
const std::map<std::string, std::set<std::string>>& types() {
    static const std::map<std::string, std::set<std::string>> all{
        {"object", {"properties", "required", "additionalProperties"}},
        {"array", {"items", "minItems", "maxItems"}},
        {"string", {"minLength", "maxLength"}},
        {"number", {}},
        {"integer", {}},
        {"boolean", {}},
        {"null", {}}};
    return all;
}

/// Outside ASCII a byte stays as it is, and so goes on being part of its character.
std::string escaped(std::string_view text) {
    std::string out;
    for (const char byte : text)
        out += static_cast<unsigned char>(byte) > 127 || std::isalnum(byte) != 0 ? std::string(1, byte)
                                                                                 : fmt::format("\\x{:02x}", byte);
    return out;
}
std::string literal(const Json& value) {
    return '"' + escaped(value.dump()) + '"';
}

bool has_type(const Json& value, const std::string& type) {
    return type == "integer" ? value.is_number() && value == std::floor(value.get<double>())
                             : type == value.type_name();
}

// NOLINTBEGIN(misc-no-recursion): as deep as the JSON, whose depth is limited; references wait in a list
class Compiler {
public:
    explicit Compiler(const Json& root) : root_(root) {}

    std::string compile() {
        text_ += "root ::= " + reference(Pointer()) + '\n';
        while (!waiting_.empty()) {
            const Pointer place = waiting_.back();
            waiting_.pop_back();
            const std::string body = expression(place);
            text_ += fmt::format("{} ::= {}\n", reference(place), body);
        }
        return text_;
    }

private:
    [[noreturn]] static void refuse(const Pointer& place, const std::string& cause) {
        fail("the schema has a fault at #{}: {}", place.to_string(), cause);
    }

    std::string rule(const std::string& body) {
        const std::string name = fmt::format("part-{}", ++parts_);
        text_ += fmt::format("{} ::= {}\n", name, body);
        return name;
    }
    std::string reference(const Pointer& place) {
        const auto [entry, is_new] =
            references_.emplace(place.to_string(), fmt::format("schema-{}", references_.size()));
        if (is_new) waiting_.push_back(place);
        return entry->second;
    }

    /// Null if the keyword is absent.
    const Json& keyword(const Pointer& place, const std::string& name, Json::value_t type) const {
        static const Json absent;
        const Json& value = root_.contains(place / name) ? root_.at(place / name) : absent;
        if (&value != &absent && value.type() != type)
            refuse(place / name, fmt::format("expected a JSON {}", Json(type).type_name()));
        return value;
    }

    void allow_only(const Pointer& place, const std::set<std::string>& allowed, const std::string& cause) const {
        for (const auto& [name, value] : root_.at(place).items()) {
            if (!allowed.contains(name) && !annotations().contains(name) && !name.starts_with("x-"))
                refuse(place / name, fmt::format("\"{}\" cannot be enforced{}", name, cause));
        }
    }

    std::string expression(const Pointer& place) {
        const Json& schema = root_.at(place);
        if (schema == true) return "value";
        if (!schema.is_object()) refuse(place, schema == false ? "it allows no value" : "expected a JSON object");
        if (schema.contains("$ref")) return reference(target_of(place));
        if (keyword(place, "allOf", Json::value_t::array).size() ==
            1) {  // As pydantic wraps a $ref that has a default.
            allow_only(place, {"allOf"}, " beside allOf");
            return expression(place / "allOf" / 0);
        }
        const bool is_listed = schema.contains("const") || schema.contains("enum");
        const std::vector<std::string> choices = schema.contains("anyOf") ? any_of(place)
                                                 : is_listed              ? listed(place)
                                                                          : typed(place);
        if (choices.empty()) refuse(place, "it allows no value");
        return rule(fmt::format("{}", fmt::join(choices, " | ")));
    }

    std::vector<std::string> any_of(const Pointer& place) {
        allow_only(place, {"anyOf"}, " beside anyOf");
        std::vector<std::string> choices;
        for (size_t index = 0; index < keyword(place, "anyOf", Json::value_t::array).size(); ++index)
            choices.push_back(expression(place / "anyOf" / index));
        return choices;
    }

    [[nodiscard]] std::vector<std::string> listed(const Pointer& place) const {
        const bool is_const = root_.contains(place / "const");
        allow_only(place, {is_const ? "const" : "enum", "type"}, " beside const or enum");
        const std::vector<std::string> wanted = types_at(place);
        std::vector<std::string> choices;
        for (const Json& value :
             is_const ? Json::array({root_.at(place / "const")}) : keyword(place, "enum", Json::value_t::array)) {
            if (std::ranges::any_of(wanted, [&](const auto& type) { return has_type(value, type); }))
                choices.push_back(literal(value));
        }
        return choices;
    }

    std::vector<std::string> typed(const Pointer& place) {
        std::set<std::string> known{"type"};
        for (const auto& [type, keywords] : types()) known.insert(keywords.begin(), keywords.end());
        allow_only(place, known, "");
        std::vector<std::string> choices = types_at(place);  // Each has a rule of its name.
        for (std::string& choice : choices) {
            if (choice == "object") choice = object(place);
            if (choice == "array") choice = array(place);
            if (choice == "string") choice = string(place);
        }
        return choices;
    }

    [[nodiscard]] Pointer target_of(const Pointer& place) const {
        allow_only(place, {"$ref"}, " beside $ref");
        const auto name = keyword(place, "$ref", Json::value_t::string).get<std::string>();
        try {
            if (name.starts_with('#') && root_.contains(Pointer(name.substr(1)))) return Pointer(name.substr(1));
        } catch (const Json::exception&) {  // NOLINT(bugprone-empty-catch): it gets the message below
        }
        refuse(place / "$ref", fmt::format("\"{}\" is no place in this schema", name));
    }

    /// Without a type, those that its keywords speak of, or else all.
    [[nodiscard]] std::vector<std::string> types_at(const Pointer& place) const {
        const Json& schema = root_.at(place);
        std::vector<std::string> names;
        if (schema.contains("type")) {
            for (const Json& name : schema["type"].is_array() ? schema["type"] : Json::array({schema["type"]})) {
                if (!name.is_string() || !types().contains(name.get<std::string>()))
                    refuse(place / "type", "there is no type " + name.dump());
                names.push_back(name.get<std::string>());
            }
            return names;
        }
        std::vector<std::string> all;
        for (const auto& [type, keywords] : types()) {
            all.push_back(type);
            if (std::ranges::any_of(keywords, [&](const auto& name) { return schema.contains(name); }))
                names.push_back(type);
        }
        return names.empty() ? all : names;
    }

    struct Bounds {
        size_t least;
        std::optional<size_t> most;

        /// As a repeat, for those after the first so many.
        [[nodiscard]] std::string after(size_t count) const {
            return fmt::format("{{{},{}}}", least - std::min(least, count), most ? std::to_string(*most - count) : "");
        }
    };

    [[nodiscard]] Bounds bounds(const Pointer& place, const std::string& noun) const {
        const auto count = [&](const std::string& name) -> std::optional<size_t> {
            if (!root_.contains(place / name)) return {};
            const Json& value = root_.at(place / name);
            if (!has_type(value, "integer") || value < 0 || value > 100'000)
                refuse(place / name, "expected a count of at most 100000");
            return value.get<size_t>();
        };
        const Bounds result{.least = count("min" + noun).value_or(0), .most = count("max" + noun)};
        if (result.most.value_or(result.least) < result.least)
            refuse(place, fmt::format("min{0} is above max{0}", noun));
        return result;
    }

    [[nodiscard]] std::string string(const Pointer& place) const {
        return R"("\"" character)" + bounds(place, "Length").after(0) + R"( "\"")";
    }

    std::string array(const Pointer& place) {
        const Bounds count = bounds(place, "Items");
        const bool has_items = root_.contains(place / "items");
        if (count.most == 0 || (has_items && root_.at(place / "items") == false && count.least == 0)) return R"("[]")";
        return fmt::format(R"("[" space ({0} (comma {0}){1} space){2} "]")",
                           has_items ? expression(place / "items") : "value", count.after(1),
                           count.least == 0 ? "?" : "");
    }

    /// The inside of a key that is none of `names`. It has no escapes, which could spell one.
    std::string key_other_than(const Pointer& place, const std::set<std::string>& names) {
        // A key leaves the names at some character, or ends where none does. Longer beginnings come first here.
        std::map<std::string, std::map<std::string, std::string>, std::greater<>> onward{{"", {}}};
        for (const std::string& name : names) {
            constexpr size_t longest = 1000;  // Its beginnings together take the square of its length.
            if (name.size() > longest) refuse(place, fmt::format("a property's name is over {} bytes long", longest));
            for (size_t end = 1; end <= name.size(); ++end) {
                if (character_start(name, end) == end) onward[name.substr(0, end)];
            }
        }
        std::string own;
        for (const auto& [beginning, next] : onward) {
            std::string taken, branches = names.contains(beginning) ? "" : " | \"\"";
            for (const auto& [character, rest] : next) {
                taken += escaped(character);
                if (Json(character).dump().size() == character.size() + 2)
                    branches += fmt::format(" | \"{}\" {}", escaped(character), rest);
            }
            own = rule(fmt::format(R"([^"\\\x00-\x1f{}] plain*{})", taken, branches));
            if (beginning.empty()) break;
            const size_t last = character_start(beginning, beginning.size() - 1);
            onward[beginning.substr(0, last)][beginning.substr(last)] = own;
        }
        return own;
    }

    std::string object(const Pointer& place) {
        const Json& schema = root_.at(place);
        const Json& properties = keyword(place, "properties", Json::value_t::object);
        // Unless it is asked to, a model should not make up properties beside those that are named.
        const Json others = schema.value("additionalProperties", Json(properties.is_null()));
        const auto other_value = [&] {
            return others.is_boolean() ? "value" : reference(place / "additionalProperties");
        };

        std::set<std::string> names, required;
        std::vector<std::pair<std::string, std::string>> members;
        for (const auto& [name, value] : properties.items()) {
            names.insert(name);
            if (value != false) members.emplace_back(name, expression(place / "properties" / name));
        }
        for (const Json& name : keyword(place, "required", Json::value_t::array)) {
            if (!name.is_string()) refuse(place / "required", "expected the names of properties");
            if (properties.contains(name) ? properties[name.get<std::string>()] == false
                                          : schema.value("additionalProperties", Json()) == false)
                refuse(place / "required", name.dump() + " is required but not allowed");
            required.insert(name.get<std::string>());
            if (names.insert(name.get<std::string>()).second)
                members.emplace_back(name.get<std::string>(), other_value());
        }

        // From the last member back: what may follow once there has been a member, and while there has been none.
        std::string after_some = "\"\"", after_none = "\"\"";
        if (others != false) {
            const std::string other =
                rule(fmt::format(R"("\"" {} "\":" space {})", key_other_than(place, names), other_value()));
            after_some = rule(fmt::format("(comma {})*", other));
            after_none = rule(fmt::format("({} {})?", other, after_some));
        }
        for (const auto& [name, value] : std::views::reverse(members)) {
            const std::string from_here = rule(fmt::format(R"({} ":" space {} {})", literal(name), value, after_some));
            const bool is_optional = !required.contains(name);
            after_none = is_optional ? rule(fmt::format("{} | {}", from_here, after_none)) : from_here;
            after_some = rule(is_optional ? fmt::format("comma {} | {}", from_here, after_some)
                                          : fmt::format("comma {}", from_here));
        }
        return fmt::format(R"("{{" space {} space "}}")", after_none);
    }

    const Json& root_;
    std::string text_{basics};
    size_t parts_ = 0;
    std::map<std::string, std::string> references_;
    std::vector<Pointer> waiting_;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

std::string gbnf_for_schema(std::string_view schema) {
    if (schema.size() > 200'000) fail("the schema is longer than 200 kB");
    try {
        parse_object(schema);  // For its limits.
    } catch (const std::exception& error) {
        fail("cannot use the schema: {}", cause_of(error));
    }
    std::string grammar = Compiler(Json::parse(schema)).compile();
    try {
        parse_gbnf(grammar);
    } catch (const std::runtime_error& error) {
        // Its lines would mean nothing to whoever wrote the schema.
        fail("cannot use the schema: {}",
             std::string_view(error.what()).find("left-recursive") != std::string_view::npos
                 ? "a $ref leads back to itself with no object or array between"
                 : "it is too large");
    }
    return grammar;
}

}  // namespace parrotlet
