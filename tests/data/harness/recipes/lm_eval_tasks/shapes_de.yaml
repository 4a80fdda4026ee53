include: choice.template
task: shapes_de
doc_to_text: de
