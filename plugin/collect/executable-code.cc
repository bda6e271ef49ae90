#include "executable-code.h"
#include "arch/arch.h"

namespace cloneprune {

namespace {

// The backend generates the contents of a larger read-only variable.
constexpr long max_constant_bytes = 1 << 17;
constexpr long max_result_bytes = 256;

// Each token is a register's name, followed by ":BYTES" if only its low part is preserved.
string format_preserved_registers(const function_abi &abi, rtx_insn *call) {
  string text;
  for (unsigned number = 0; number < FIRST_PSEUDO_REGISTER; number++) {
    if (!*reg_names[number] || (call && find_regno_fusage(call, CLOBBER, number)))
      continue;
    if (fixed_regs[number] || !abi.clobbers_at_least_part_of_reg_p(number))
      (text += reg_names[number]) += ' ';
    else if (!abi.clobbers_full_reg_p(number))
      (text += reg_names[number]) += abi.clobbers_reg_p(TFmode, number) ? ":8 " : ":16 ";
  }
  return text;
}

// Appends "REGISTER:OFFSET:BYTES" for each register that holds part of a value, or
// "STACK_OFFSET:0:BYTES" for a value among the stack arguments.
void append_locations(string &out, rtx location, long offset, long size) {
  auto append_location = [&](const string &name, long start, long bytes) {
    out += name + ':' + std::to_string(start) + ':' + std::to_string(bytes) + ' ';
  };
  if (!location || size <= 0)
    return;
  if (GET_CODE(location) == PARALLEL) {
    for (int i = 0; i < XVECLEN(location, 0); i++)
      if (rtx element = XVECEXP(location, 0, i); XEXP(element, 0)) {
        long start = INTVAL(XEXP(element, 1));
        long bytes = constant_lower_bound(GET_MODE_SIZE(GET_MODE(XEXP(element, 0))));
        append_locations(out, XEXP(element, 0), start, std::min(bytes, size - start));
      }
  } else if (REG_P(location) && HARD_REGISTER_P(location)) {
    long count = REG_NREGS(location);
    long step = count > 1 ? constant_lower_bound(GET_MODE_SIZE(GET_MODE(location))) / count : size;
    for (long i = 0; i < count && i * step < size; i++)
      append_location(reg_names[REGNO(location) + i], offset + i * step,
                      std::min(step, size - i * step));
  } else if (poly_int64 stack_offset;
             MEM_P(location) && REG_P(strip_offset(XEXP(location, 0), &stack_offset))) {
    append_location(std::to_string(constant_lower_bound(stack_offset)), offset, size);
  } else {
    out += "unknown:0:0 ";
  }
}

// Appends "OFFSET:BYTES:KIND" for each scalar member of `type`, apart from bit-fields and unions.
void append_members(string &out, tree type, long offset) {
  long size = int_size_in_bytes(type);
  if (size <= 0 || offset + size > max_result_bytes)
    return;
  if (TREE_CODE(type) == RECORD_TYPE) {
    for (tree field = TYPE_FIELDS(type); field; field = DECL_CHAIN(field))
      if (TREE_CODE(field) == FIELD_DECL && !DECL_BIT_FIELD_TYPE(field))
        append_members(out, TREE_TYPE(field), offset + int_byte_position(field));
  } else if (TREE_CODE(type) == ARRAY_TYPE || TREE_CODE(type) == COMPLEX_TYPE ||
             VECTOR_TYPE_P(type)) {
    for (long start = 0; start < size; start += std::max(1L, int_size_in_bytes(TREE_TYPE(type))))
      append_members(out, TREE_TYPE(type), offset + start);
  } else if (INTEGRAL_TYPE_P(type) || POINTER_TYPE_P(type) || SCALAR_FLOAT_TYPE_P(type)) {
    out += std::to_string(offset) + ':' + std::to_string(size) +
           (SCALAR_FLOAT_TYPE_P(type) ? ":float " : ":integer ");
  }
}

// Pointers with equal nonempty keys may point into one array.
string format_alias_key(tree type) {
  if (TREE_CODE(type) != POINTER_TYPE || TYPE_RESTRICT(type))
    return "";
  tree element = TYPE_MAIN_VARIANT(TREE_TYPE(type));
  bool is_number = TREE_CODE(element) == INTEGER_TYPE || SCALAR_FLOAT_TYPE_P(element);
  return is_number ? std::to_string(TYPE_UID(element)) : "";
}

string format_parameter_row(tree parameter) {
  tree type = TREE_TYPE(parameter);
  long size = int_size_in_bytes(type);
  rtx location = DECL_INCOMING_RTL(parameter);
  // Whether only the address of a copy is passed.
  rtx address = location && MEM_P(location) ? XEXP(location, 0) : nullptr;
  bool is_indirect = address && (MEM_P(address) || (REG_P(address) && HARD_REGISTER_P(address) &&
                                                    FUNCTION_ARG_REGNO_P(REGNO(address))));
  // A caller extends a narrow integer, at least on x86-64.
  if (INTEGRAL_TYPE_P(type))
    size = std::max(size, 4L);
  string locations = size < 0 ? "unknown:0:0" : "";
  append_locations(locations, is_indirect ? address : location, 0,
                   is_indirect ? UNITS_PER_WORD : size);
  tree name = DECL_NAME(parameter);
  return format_row({"parameter", name ? escape_field(IDENTIFIER_POINTER(name)) : "",
                     is_indirect ? "indirect" : "", format_alias_key(type), locations});
}

string format_result_row() {
  tree result = DECL_RESULT(current_function_decl);
  if (cfun->returns_struct || DECL_BY_REFERENCE(result))
    return format_row({"result", "indirect", "", ""});
  string locations, members;
  append_locations(locations, crtl->return_rtx, 0, int_size_in_bytes(TREE_TYPE(result)));
  append_members(members, TREE_TYPE(result), 0);
  return format_row({"result", "", locations, members});
}

class SymbolTable {
public:
  explicit SymbolTable(const std::set<tree> &globals) : globals(globals) {}

  void add_references(const_rtx expression) {
    subrtx_iterator::array_type array;
    FOR_EACH_SUBRTX (subrtx, array, expression, ALL)
      if (*subrtx && SYMBOL_REF_P(*subrtx))
        add_symbol(*subrtx);
  }

  string rows;

private:
  static string get_name(const_rtx symbol) {
    return escape_field(targetm.strip_name_encoding(XSTR(symbol, 0)));
  }

  static string format_bytes(const unsigned char *bytes, size_t size) {
    string text;
    for (size_t i = 0; i < size; i++)
      (text += "0123456789abcdef"[bytes[i] / 16]) += "0123456789abcdef"[bytes[i] % 16];
    return text;
  }

  // Returns hexadecimal bytes, "&SYMBOL+OFFSET", or "?" for any other constant.
  string format_pool_constant(const_rtx symbol) {
    rtx constant = get_pool_constant(symbol);
    poly_int64 offset;
    if (rtx base = strip_offset(constant, &offset); SYMBOL_REF_P(base)) {
      add_symbol(base);
      return '&' + get_name(base) + '+' + std::to_string(constant_lower_bound(offset));
    }
    machine_mode mode = get_pool_mode(symbol);
    unsigned size = constant_lower_bound(GET_MODE_SIZE(mode));
    auto_vec<target_unit> bytes(size);
    return native_encode_rtx(mode, constant, bytes, 0, size) ? format_bytes(bytes.address(), size)
                                                             : "?";
  }

  // Returns hexadecimal bytes, "" for a writable variable, or "?" if they cannot be encoded.
  static string format_initializer(tree variable, long size) {
    tree initial =
        DECL_IN_CONSTANT_POOL(variable) ? DECL_INITIAL(variable) : ctor_for_folding(variable);
    if (initial == error_mark_node)
      return "";
    if (size <= 0 || size > max_constant_bytes)
      return "?";
    vector<unsigned char> bytes(size);
    bool is_encoded = !initial || native_encode_initializer(initial, bytes.data(), size);
    return is_encoded ? format_bytes(bytes.data(), size) : "?";
  }

  void add_symbol(const_rtx symbol) {
    string name = get_name(symbol);
    if (!added_names.insert(name).second)
      return;
    tree decl = SYMBOL_REF_DECL(symbol);
    bool is_in_block = SYMBOL_REF_HAS_BLOCK_INFO_P(symbol) && SYMBOL_REF_BLOCK(symbol) &&
                       SYMBOL_REF_BLOCK_OFFSET(symbol) != -1;
    string kind, contents;
    long size = 0;
    if (SYMBOL_REF_ANCHOR_P(symbol)) {
      kind = "anchor";
      is_in_block = true;
      for (rtx member : SYMBOL_REF_BLOCK(symbol)->objects)
        if (tree variable = SYMBOL_REF_DECL(member);
            !variable || DECL_ARTIFICIAL(variable) || globals.count(variable))
          add_symbol(member);
    } else if (CONSTANT_POOL_ADDRESS_P(symbol)) {
      kind = "constant";
      contents = format_pool_constant(symbol);
    } else if (decl && VAR_P(decl)) {
      kind = DECL_IN_CONSTANT_POOL(decl) ? "constant" : "variable";
      tree bytes = DECL_SIZE_UNIT(decl);
      size = bytes && tree_fits_shwi_p(bytes) ? tree_to_shwi(bytes) : 0;
      contents = format_initializer(decl, size);
    } else if (SYMBOL_REF_FUNCTION_P(symbol)) {
      cgraph_node *node =
          decl && TREE_CODE(decl) == FUNCTION_DECL ? cgraph_node::get(decl) : nullptr;
      kind = node && node->definition && !DECL_EXTERNAL(decl) ? "local-function" : "function";
    } else {
      return;
    }
    // The offset of an anchor or a variable is relative to the start of its section's block.
    const section *block = is_in_block ? SYMBOL_REF_BLOCK(symbol)->sect : nullptr;
    string block_name = !block ? ""
                        : SECTION_STYLE(block) == SECTION_NAMED
                            ? escape_field(block->named.name)
                            : "flags" + std::to_string(block->common.flags & ~SECTION_DECLARED);
    rows += format_row({"symbol", name, kind, std::to_string(size), block_name,
                        std::to_string(block ? SYMBOL_REF_BLOCK_OFFSET(symbol) : 0), contents});
  }

  const std::set<tree> &globals;
  std::set<string> added_names;
};

} // namespace

string format_call_directive(rtx_insn *call) {
  string used_registers;
  for (rtx link = CALL_INSN_FUNCTION_USAGE(call); link; link = XEXP(link, 1))
    if (rtx use = XEXP(link, 0); GET_CODE(use) == USE && REG_P(XEXP(use, 0)))
      for (unsigned number = REGNO(XEXP(use, 0)); number < END_REGNO(XEXP(use, 0)); number++)
        (used_registers += reg_names[number]) += ' ';
  return format_row({".call", find_reg_note(call, REG_NORETURN, NULL_RTX) ? "noreturn" : "",
                     used_registers, format_preserved_registers(insn_callee_abi(call), call)});
}

string format_interface_rows(const std::set<tree> &globals) {
  unsigned stack_bits = std::max<unsigned>(INCOMING_STACK_BOUNDARY, crtl->parm_stack_boundary);
  string rows = format_row({"frame", std::to_string(stack_bits / BITS_PER_UNIT),
                            arch::has_fixed_vector_length() ? "fixed-vector-length" : "",
                            format_preserved_registers(*crtl->abi, nullptr)});
  for (tree parameter = DECL_ARGUMENTS(current_function_decl); parameter;
       parameter = DECL_CHAIN(parameter))
    rows += format_parameter_row(parameter);
  SymbolTable symbols(globals);
  for (rtx_insn *insn = get_insns(); insn; insn = NEXT_INSN(insn))
    if (NONDEBUG_INSN_P(insn))
      symbols.add_references(PATTERN(insn));
  return rows + format_result_row() + symbols.rows;
}

} // namespace cloneprune
