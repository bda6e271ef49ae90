#include "operands.h"
#include "details.h"

namespace cloneprune {

namespace {

void append_name(string &out, tree name) {
  if (name && TREE_CODE(name) == TYPE_DECL)
    name = DECL_NAME(name);
  if (name)
    out += escape_field(IDENTIFIER_POINTER(name), IDENTIFIER_LENGTH(name));
}

void append_integer(string &out, tree constant) {
  if (tree_fits_shwi_p(constant))
    return append_number(out, tree_to_shwi(constant));
  for (int i = TREE_INT_CST_NUNITS(constant); i--;) {
    append_number(out, TREE_INT_CST_ELT(constant, i));
    out += '\'';
  }
}

void append_real(string &out, tree constant) {
  char digits[96];
  const REAL_VALUE_TYPE *value = TREE_REAL_CST_PTR(constant);
  real_to_hexadecimal(digits, value, sizeof digits, 0, 1);
  out += digits;
  if (real_isnan(value))
    for (unsigned long word : value->sig)
      append_number(out += '\'', word);
}

bool is_leaf(tree operand) {
  return TREE_CODE(operand) == SSA_NAME || DECL_P(operand) || CONSTANT_CLASS_P(operand);
}

} // namespace

void append_size(string &out, tree size) {
  if (size && tree_fits_shwi_p(size))
    append_number(out, tree_to_shwi(size));
  else if (size && tree_fits_poly_int64_p(size))
    append_number(out += 'x', constant_lower_bound(tree_to_poly_int64(size)));
  else
    out += '?';
}

void append_type(string &out, tree type) {
  if (INTEGRAL_TYPE_P(type) || TREE_CODE(type) == OFFSET_TYPE) {
    out += TYPE_UNSIGNED(type) ? 'u' : 'i';
    append_number(out, TYPE_PRECISION(type));
  } else if (POINTER_TYPE_P(type) || TREE_CODE(type) == NULLPTR_TYPE) {
    out += "ptr";
  } else if (SCALAR_FLOAT_TYPE_P(type)) {
    out += 'f';
    append_number(out, TYPE_PRECISION(type));
    if (TYPE_MODE(type) != SFmode && TYPE_MODE(type) != DFmode)
      out += GET_MODE_NAME(TYPE_MODE(type));
  } else if (VECTOR_TYPE_P(type)) {
    out += TYPE_VECTOR_SUBPARTS(type).is_constant() ? "v" : "vx";
    append_number(out, constant_lower_bound(TYPE_VECTOR_SUBPARTS(type)));
    append_type(out += '.', TREE_TYPE(type));
  } else if (TREE_CODE(type) == COMPLEX_TYPE) {
    append_type(out += "c.", TREE_TYPE(type));
  } else if (TREE_CODE(type) == ARRAY_TYPE) {
    append_type(out += '[', TREE_TYPE(type));
    append_size(out += ';', TYPE_SIZE_UNIT(type));
    out += ']';
  } else if (RECORD_OR_UNION_TYPE_P(type)) {
    append_name(out += '<', TYPE_NAME(TYPE_MAIN_VARIANT(type)));
    append_layout(out += ';', type);
    out += '>';
  } else {
    out += VOID_TYPE_P(type) ? "void" : get_tree_code_name(TREE_CODE(type));
  }
  if (TYPE_ADDR_SPACE(type))
    append_number(out += "/space", TYPE_ADDR_SPACE(type));
}

string format_type(tree type) {
  string out;
  append_type(out, type);
  return out;
}

string format_attributes(tree attributes) {
  std::set<string> sorted;
  for (tree attribute = attributes; attribute; attribute = TREE_CHAIN(attribute)) {
    string text;
    append_name(text, get_attribute_name(attribute));
    if (startswith(text.c_str(), "target"))
      continue;
    for (tree list = TREE_VALUE(attribute); list && TREE_CODE(list) == TREE_LIST;
         list = TREE_CHAIN(list)) {
      tree value = TREE_VALUE(list);
      text += ':';
      if (value && TREE_CODE(value) == IDENTIFIER_NODE)
        append_name(text, value);
      else if (value && CONSTANT_CLASS_P(value))
        OperandWriter(nullptr, nullptr).append_leaf(text, value);
    }
    sorted.insert(text);
  }
  return join_strings({sorted.begin(), sorted.end()}, ",");
}

void PersistentNames::clear_released_names(function *fn) {
  for (tree name : fn->gimple_df->free_ssanames)
    if (SSA_NAME_VERSION(name) < registers.size())
      registers[SSA_NAME_VERSION(name)] = 0;
}

OperandWriter::OperandWriter(function *fn, const vector<int> *block_numbers,
                             PersistentNames *persistent_names)
    : fn(fn), block_numbers(block_numbers),
      names(persistent_names ? *persistent_names : default_names) {
  if (!fn)
    return;
  names.registers.resize(vec_safe_length(SSANAMES(fn)));
  int parameter_index = 0;
  for (tree parameter = DECL_ARGUMENTS(fn->decl); parameter; parameter = DECL_CHAIN(parameter))
    variable_names[parameter] = "$arg" + std::to_string(parameter_index++);
  variable_names[DECL_RESULT(fn->decl)] = "$result";
  variable_names[fn->static_chain_decl] = "$chain";
}

void OperandWriter::start_statement() {
  shape.clear();
  leaves.clear();
}

void OperandWriter::append_register(string &out, tree name) {
  if (SSA_NAME_IS_DEFAULT_DEF(name)) {
    tree variable = SSA_NAME_VAR(name);
    if (variable && !VAR_P(variable) && variable_names.count(variable))
      out.append(variable_names[variable], 1);
    else
      append_type(out += "undefined:", TREE_TYPE(name));
    return;
  }
  int &number = names.registers[SSA_NAME_VERSION(name)];
  if (!number)
    number = ++names.register_count;
  append_number(out += 't', number);
}

void OperandWriter::append_variable(string &out, tree decl) {
  string &name = variable_names[decl];
  if (name.empty()) {
    if (VAR_P(decl) && DECL_HARD_REGISTER(decl)) {
      name = "register:" + get_symbol_name(decl) + ':' + format_type(TREE_TYPE(decl));
    } else if (TREE_CODE(decl) == FUNCTION_DECL || is_global_var(decl)) {
      name = '@' + get_symbol_name(decl);
      globals.insert(decl);
    } else {
      name = '$' + std::to_string(
                       names.locals.try_emplace(DECL_UID(decl), names.locals.size()).first->second);
      locals.push_back(decl);
    }
  }
  variables.try_emplace(name, decl);
  out += name;
}

bool OperandWriter::append_constant(string &out, tree constant) {
  vector<tree> elements;
  switch (TREE_CODE(constant)) {
  case INTEGER_CST:
    append_integer(out, constant);
    return true;
  case REAL_CST:
    append_real(out, constant);
    return true;
  case STRING_CST:
    out += '"' + escape_field(TREE_STRING_POINTER(constant), TREE_STRING_LENGTH(constant)) + '"';
    return true;
  case COMPLEX_CST:
    elements = {TREE_REALPART(constant), TREE_IMAGPART(constant)};
    break;
  case POLY_INT_CST:
    for (unsigned i = 0; i < NUM_POLY_INT_COEFFS; i++)
      elements.push_back(POLY_INT_CST_COEFF(constant, i));
    break;
  case VECTOR_CST:
    append_number(out, VECTOR_CST_NPATTERNS(constant));
    for (unsigned i = 0; i < vector_cst_encoded_nelts(constant); i++)
      elements.push_back(VECTOR_CST_ENCODED_ELT(constant, i));
    break;
  default:
    return false;
  }
  char separator = '{';
  for (tree element : elements) {
    if (!append_constant(out += separator, element))
      return false;
    separator = ',';
  }
  out += '}';
  return true;
}

void OperandWriter::append_leaf(string &out, tree leaf) {
  switch (TREE_CODE(leaf)) {
  case SSA_NAME:
    return append_register(out, leaf);
  case VAR_DECL:
  case PARM_DECL:
  case RESULT_DECL:
  case FUNCTION_DECL:
    return append_variable(out, leaf);
  case LABEL_DECL:
    if (fn && DECL_CONTEXT(leaf) == fn->decl && label_to_block(fn, leaf))
      return append_number(out += '^', (*block_numbers)[label_to_block(fn, leaf)->index]);
    break;
  default:
    // An asm statement's strings have no type.
    if (CONSTANT_CLASS_P(leaf) && append_constant(out, leaf))
      return append_type(out += ':', TREE_TYPE(leaf) ? TREE_TYPE(leaf) : void_type_node);
  }
  unknown = get_tree_code_name(TREE_CODE(leaf));
  out += '?';
}

void OperandWriter::write_leaf_text(const string &text) {
  shape += '_';
  (leaves += text) += ' ';
}

// Writes the volatility, alignment, alias type and field offset of `reference`.
void OperandWriter::write_access_details(tree reference) {
  if (TREE_THIS_VOLATILE(reference))
    shape += "/volatile";
  if (TREE_CODE(reference) == MEM_REF || TREE_CODE(reference) == TARGET_MEM_REF) {
    append_number(shape += "/align", get_object_alignment(reference) / BITS_PER_UNIT);
    tree alias_pointer = TREE_TYPE(TREE_OPERAND(reference, 1));
    append_type(shape += TYPE_REF_CAN_ALIAS_ALL(alias_pointer) ? "/any" : "/as",
                TREE_TYPE(alias_pointer));
  } else if (TREE_CODE(reference) == COMPONENT_REF) {
    tree field = TREE_OPERAND(reference, 1);
    append_size(shape += "/at", DECL_FIELD_OFFSET(field));
    append_size(shape += '+', DECL_FIELD_BIT_OFFSET(field));
    append_size(shape += '+', DECL_SIZE(field));
  } else if (TREE_CODE(reference) == ARRAY_REF || TREE_CODE(reference) == ARRAY_RANGE_REF) {
    append_size(shape += "/from", array_ref_low_bound(reference));
  }
  if (reverse_storage_order_for_component_p(reference))
    shape += "/reversed";
}

void OperandWriter::write_constructor(tree constructor) {
  unsigned i;
  tree index, value;
  append_type(shape += "{:", TREE_TYPE(constructor));
  FOR_EACH_CONSTRUCTOR_ELT (CONSTRUCTOR_ELTS(constructor), i, index, value) {
    shape += ',';
    if (index && TREE_CODE(index) == FIELD_DECL)
      append_size(shape, bit_position(index));
    else if (index)
      write_tree(index);
    write_tree(value);
  }
  shape += '}';
}

void OperandWriter::write_tree(tree operand) {
  if (!operand) {
    shape += '-';
  } else if (TREE_CODE(operand) == CONST_DECL && DECL_INITIAL(operand)) {
    write_tree(DECL_INITIAL(operand));
  } else if (TREE_CODE(operand) == CONSTRUCTOR) {
    write_constructor(operand);
  } else if (TREE_CODE(operand) == OBJ_TYPE_REF) {
    write_tree(OBJ_TYPE_REF_EXPR(operand));
  } else if (is_leaf(operand) || !EXPR_P(operand)) {
    shape += '_';
    append_leaf(leaves, operand);
    leaves += ' ';
  } else {
    // Tree code names hold "_", which a shape reserves for leaves.
    for (const char *character = get_tree_code_name(TREE_CODE(operand)); *character; character++)
      shape += *character == '_' ? '-' : *character;
    size_t details = shape.size();
    if (TREE_TYPE(operand))
      append_type(shape += ':', TREE_TYPE(operand));
    if (REFERENCE_CLASS_P(operand))
      write_access_details(operand);
    std::replace(shape.begin() + details, shape.end(), '_', '-');
    for (int i = 0; i < TREE_OPERAND_LENGTH(operand); i++) {
      tree element = TREE_OPERAND(operand, i);
      shape += i ? ',' : '(';
      if (!element || TREE_CODE(element) != FIELD_DECL)
        write_tree(element);
    }
    shape += ')';
  }
}

string format_constant_initializer(tree variable) {
  if (!VAR_P(variable) || !TREE_READONLY(variable) || !DECL_INITIAL(variable) ||
      DECL_INITIAL(variable) == error_mark_node)
    return "";
  OperandWriter writer(nullptr, nullptr);
  writer.write_tree(DECL_INITIAL(variable));
  return writer.unknown ? "" : writer.shape + ' ' + writer.leaves;
}

} // namespace cloneprune
