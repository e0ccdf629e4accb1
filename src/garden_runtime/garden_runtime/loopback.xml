<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS listens on every interface even when ROS limits discovery to localhost. -->
<dds xmlns="http://www.eprosima.com">
  <profiles>
    <transport_descriptors>
      <transport_descriptor>
        <transport_id>loopback</transport_id>
        <type>UDPv4</type>
        <interfaceWhiteList>
          <address>127.0.0.1</address>
        </interfaceWhiteList>
        <maxInitialPeersRange>32</maxInitialPeersRange>
      </transport_descriptor>
    </transport_descriptors>
    <participant profile_name="loopback" is_default_profile="true">
      <rtps>
        <useBuiltinTransports>false</useBuiltinTransports>
        <userTransports>
          <transport_id>loopback</transport_id>
        </userTransports>
        <builtin>
          <metatrafficUnicastLocatorList>
            <locator><udpv4><address>127.0.0.1</address></udpv4></locator>
          </metatrafficUnicastLocatorList>
          <initialPeersList>
            <locator><udpv4><address>127.0.0.1</address></udpv4></locator>
          </initialPeersList>
        </builtin>
      </rtps>
    </participant>
    <!-- A photo overflows the socket buffer; by default the lost parts wait 3 s to be resent. -->
    <data_writer profile_name="prompt_writer" is_default_profile="true">
      <historyMemoryPolicy>PREALLOCATED_WITH_REALLOC</historyMemoryPolicy>
      <times>
        <heartbeat_period><sec>0</sec><nanosec>20000000</nanosec></heartbeat_period>
        <nack_response_delay><sec>0</sec><nanosec>1000000</nanosec></nack_response_delay>
      </times>
    </data_writer>
  </profiles>
</dds>
