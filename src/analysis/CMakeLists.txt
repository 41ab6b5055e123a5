pysample_part(analysis
  SOURCES call_graph.cpp call_tree.cpp estimate.cpp selection.cpp stack_copier.cpp summarize.cpp
          view.cpp
  USES pysample_profile)
