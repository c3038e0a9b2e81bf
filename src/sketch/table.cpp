#include "sketch/table.hpp"

#include "base/elements.hpp"
#include "base/errors.hpp"
#include "base/names.hpp"

namespace ringway {
namespace {

void require_floats(std::string_view what, DataType type) {
  if (type == DataType::float32 || type == DataType::float64) return;
  throw_invalid("{} must be float32 or float64, not {}", what, name_of(type));
}

Table dense(ConstView values, std::size_t columns, ConstView weights) {
  if (columns == 0 || values.count % columns != 0) {
    throw_invalid("{} values cannot be divided into {} columns", values.count, columns);
  }
  const auto size = static_cast<std::ptrdiff_t>(size_of(values.type));
  return {values.data, values.type, values.count / columns, columns, size, size, weights};
}

}  // namespace

Table Table::row_major(ConstView values, std::size_t columns, ConstView weights) {
  Table table = dense(values, columns, weights);
  table.row_stride *= static_cast<std::ptrdiff_t>(columns);
  return table;
}

Table Table::column_major(ConstView values, std::size_t columns, ConstView weights) {
  Table table = dense(values, columns, weights);
  table.column_stride *= static_cast<std::ptrdiff_t>(table.rows);
  return table;
}

void sketch::check_table(const Table& table, std::size_t columns) {
  if (table.columns != columns) {
    throw_invalid("the table has {} columns, but the sketch has {}", table.columns, columns);
  }
  if (table.weights.count != 0 && table.weights.count != table.rows) {
    throw_invalid("there are {} weights for {} rows", table.weights.count, table.rows);
  }
  if (table.rows == 0) return;
  require_floats("a table", table.type);
  if (table.data == nullptr) throw_invalid("the table's data is a null pointer");
  if (table.row_stride == 0 && table.column_stride == 0 && table.rows * columns > 1) {
    throw_invalid("the table has no strides; make it with Table::row_major or column_major");
  }
  if (table.weights.count == 0) return;

  require_floats("the weights", table.weights.type);
  if (table.weights.data == nullptr) throw_invalid("the weights are a null pointer");
}

void sketch::throw_invalid_weight(std::size_t row, double weight) {
  throw_invalid("row {} has the weight {}; weights must be finite and not negative", row, weight);
}

}  // namespace ringway
