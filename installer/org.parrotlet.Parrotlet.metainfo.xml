<?xml version="1.0" encoding="UTF-8"?>
<component type="desktop-application">
  <id>org.parrotlet.Parrotlet</id>
  <name>Parrotlet</name>
  <summary>Train small GPTs on your own text, and chat with them</summary>
  <metadata_license>CC0-1.0</metadata_license>
  <project_license>GPL-3.0-only</project_license>
  <description>
    <p>
      Drop in a text, watch the loss fall, talk to the model while it learns, and export it to llama.cpp, Ollama or
      transformers. Parrotlet also opens small pretrained models, and fine-tunes them on your documents or your
      questions and answers.
    </p>
    <p>It runs on any GPU with a Vulkan driver, or on the CPU, and needs no Python or CUDA.</p>
  </description>
  <launchable type="desktop-id">parrotlet.desktop</launchable>
  <provides>
    <binary>parrotlet</binary>
    <binary>parrotlet-cli</binary>
  </provides>
  <content_rating type="oars-1.1"/>
  <releases>
    <release version="0.2.0" date="2027-01-06"/>
  </releases>
</component>
