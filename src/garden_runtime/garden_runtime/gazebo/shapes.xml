{# Pieces of SDF that both worlds use. #}

{% macro paint(colour) %}
<material><ambient>{{ colour }} 1</ambient><diffuse>{{ colour }} 1</diffuse></material>
{% endmacro %}

{% macro box(name, centre, size, colour) %}
<visual name="{{ name }}">
  <pose>{{ centre | join(" ") }} 0 0 0</pose>
  <geometry><box><size>{{ size | join(" ") }}</size></box></geometry>
  {{ paint(colour) }}
</visual>
{% endmacro %}

{% macro system(name) %}
<plugin filename="gz-sim-{{ name }}-system" name="gz::sim::systems::{{ name.title().replace("-", "") }}">
  {{ caller() if caller is defined else "" }}
</plugin>
{% endmacro %}

{# Physics, daylight, and a window that looks from `eye`. #}
{% macro surroundings(step_s, speed, eye) %}
<physics type="ignored">
  <max_step_size>{{ step_s }}</max_step_size>
  <real_time_factor>{{ speed }}</real_time_factor>
</physics>
{{ system("physics") }}
{{ system("user-commands") }}
{{ system("scene-broadcaster") }}
<scene>
  <ambient>0.7 0.7 0.7 1</ambient>
  <background>0.75 0.84 0.93 1</background>
  <grid>false</grid>
  <origin_visual>false</origin_visual>
</scene>
<light type="directional" name="sun">
  <visualize>false</visualize>
  <cast_shadows>true</cast_shadows>
  <diffuse>0.6 0.59 0.56 1</diffuse>
  <specular>0 0 0 1</specular>
  <direction>-0.15 0.2 -1</direction>
</light>
<gui>
  <plugin filename="MinimalScene" name="3D View">
    <gz-gui>
      <property type="bool" key="showTitleBar">false</property>
      <property type="string" key="state">docked</property>
    </gz-gui>
    <engine>ogre2</engine>
    <scene>scene</scene>
    <ambient_light>0.7 0.7 0.7</ambient_light>
    <background_color>0.75 0.84 0.93</background_color>
    <camera_pose>{{ eye | join(" ") }}</camera_pose>
  </plugin>
  {% for helper in "GzSceneManager", "InteractiveViewControl" %}
  <plugin filename="{{ helper }}" name="{{ helper }}">
    <gz-gui>
      <property type="bool" key="showTitleBar">false</property>
      <property type="string" key="state">floating</property>
      <property type="double" key="width">5</property>
      <property type="double" key="height">5</property>
    </gz-gui>
  </plugin>
  {% endfor %}
</gui>
{% endmacro %}
