# The training examples. They use Ringway's internal CSV reader, and its public API for the rest.
add_library(example_model STATIC dataset.cpp network.cpp)
target_link_libraries(example_model PUBLIC ringway::ringway ringway_tables ringway_os ringway_base)

add_executable(train train.cpp)
target_link_libraries(train PRIVATE example_model CLI11::CLI11)

add_executable(survive survive.cpp)
target_link_libraries(survive PRIVATE example_model)
