# The tweet generator, and the programs that the demo and the benchmarks are made of.
file(GLOB tweet_sources CONFIGURE_DEPENDS tweets/*.c)
add_library(weir_tweets STATIC ${tweet_sources})
target_link_libraries(weir_tweets PUBLIC weir_engine)

file(GLOB program_sources CONFIGURE_DEPENDS *.c)
foreach(source ${program_sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE weir_tweets)
endforeach()
