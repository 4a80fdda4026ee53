include: choice.template
task: colours_de
doc_to_text: de
