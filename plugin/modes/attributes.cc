// Attributes mode: records the source location of each target_clones, so advice can name the line.
#include "collect/attribute-sources.h"
#include "compilation.h"

namespace cloneprune {

namespace {

class AttributesMode : public Mode {
public:
  using Mode::Mode;

  void on_before_target_clones() override {
    compilation.results.attributes = sources.build_section();
  }

private:
  AttributeSources sources;
};

} // namespace

std::unique_ptr<Mode> make_attributes_mode(Compilation &compilation) {
  return std::make_unique<AttributesMode>(compilation);
}

} // namespace cloneprune
