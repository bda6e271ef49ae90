// Simulates a pyramid of boxes, circles that fall into a container, and a swinging chain.

#include "workload.h"

#include <box2d/box2d.h>
#include <vector>

enum { STEP_COUNT = 90, VELOCITY_ITERATIONS = 8, POSITION_ITERATIONS = 3 };

static int row_count, circle_count, link_count;
static float *offsets;
static std::vector<b2Transform> transforms;

void prepare(int variant) {
  row_count = 16 + 2 * variant;
  circle_count = 160 - 30 * variant;
  link_count = 30 + 7 * variant;
  offsets = random_floats(circle_count);
}

static b2Body *create_body(b2World &world, const b2Shape &shape, float x, float y) {
  b2BodyDef definition;
  definition.type = b2_dynamicBody;
  definition.position.Set(x, y);
  b2Body *body = world.CreateBody(&definition);
  body->CreateFixture(&shape, 1);
  return body;
}

static void create_scene(b2World &world) {
  b2BodyDef ground_definition;
  b2Body *ground = world.CreateBody(&ground_definition);
  const b2Vec2 edges[][2] = {{{-40, 0}, {40, 0}}, {{-22, 0}, {-22, 20}}, {{-5, 0}, {-5, 20}}};
  for (const auto &endpoints : edges) {
    b2EdgeShape edge;
    edge.SetTwoSided(endpoints[0], endpoints[1]);
    ground->CreateFixture(&edge, 0);
  }

  b2PolygonShape box;
  box.SetAsBox(0.5f, 0.5f);
  for (int row = 0; row < row_count; row++)
    for (int column = row; column < row_count; column++)
      create_body(world, box, 1.125f * (column - row / 2.0f), 0.55f + 1.05f * row);

  b2CircleShape circle;
  circle.m_radius = 0.4f;
  for (int index = 0; index < circle_count; index++)
    create_body(world, circle, index % 16 - 21 + offsets[index] / 12, 1 + index / 16);

  b2PolygonShape link;
  link.SetAsBox(0.6f, 0.125f);
  b2Body *previous = ground;
  for (int index = 0; index < link_count; index++) {
    b2Body *body = create_body(world, link, index + 0.5f, 70);
    b2RevoluteJointDef joint;
    joint.Initialize(previous, body, b2Vec2(index, 70));
    world.CreateJoint(&joint);
    previous = body;
  }
}

void run() {
  b2World world(b2Vec2(0, -10));
  // With sleeping, the amount of work would depend on rounding, which differs in -march builds.
  world.SetAllowSleeping(false);
  create_scene(world);
  for (int step = 0; step < STEP_COUNT; step++)
    world.Step(1 / 60.0f, VELOCITY_ITERATIONS, POSITION_ITERATIONS);
  require(world.GetContactCount() > circle_count, "collision detection");
  transforms.clear();
  for (const b2Body *body = world.GetBodyList(); body; body = body->GetNext())
    transforms.push_back(body->GetTransform());
}

void finish() {
  checksum(transforms.data(), transforms.size() * sizeof(b2Transform));
}
