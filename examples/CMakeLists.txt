add_executable(train train.cpp dataset.cpp network.cpp)
target_link_libraries(train PRIVATE ringway::ringway ringway_tables CLI11::CLI11)
